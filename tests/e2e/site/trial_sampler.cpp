// A sampler whose values follow from its set and seq, and which misbehaves on request.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <thread>

#include <tessera/fd.hpp>
#include <tessera/sampler.hpp>

#include "tests/e2e/site/trial_value.hpp"

namespace tessera::test {
namespace {

[[gnu::constructor]] void crash_on_request() {
  const char* trigger = getenv("TRIAL_CRASHES_ON_LOAD_WHILE");
  if (trigger != nullptr && access(trigger, F_OK) == 0) raise(SIGABRT);
}

[[gnu::constructor]] void hang_on_request() {
  const char* trigger = getenv("TRIAL_HANGS_ON_LOAD_WHILE");
  while (trigger != nullptr && access(trigger, F_OK) == 0) usleep(10'000);
}

class Trial {
 public:
  static PluginInfo info() {
    return {
        .name = "trial",
        .summary = "Known values, for tests",
        .options =
            {{"values", OptionType::integer, "Number of values", "2"},
             {"label", OptionType::text, "Adds a row with this label"},
             {"job", OptionType::path, "Names the job 42 while this file exists"},
             {"fault", OptionType::text, "What to do while the trigger exists", "error",
              "absent|error|crash|crash_in_thread|dawdle|hang|leak|leak_descriptors|unavailable"},
             {"trigger", OptionType::path, "A file"},
             {"fifo", OptionType::path, "Does the fault between rounds, once this can be read"}},
        .flags = TESSERA_NAMES_JOB};
  }

  explicit Trial(Context context)
      : context_(context),
        name_(context.instance()),
        count_(context.number("values")),
        fault_(context.text("fault")),
        trigger_(context.has("trigger") ? context.text("trigger") : ""),
        job_(context.has("job") ? context.text("job") : ""),
        set_(context) {
    if (fault_ == "absent" && is_triggered()) throw Unavailable("no such device");
    if (context.has("fifo")) fifo_ = Fd(open(context.text("fifo").c_str(), O_RDWR | O_CLOEXEC));
    Schema schema{"trial"};
    for (size_t i = 0; i < count_; ++i)
      schema.metrics.push_back(gauge("v" + std::to_string(i), "", ""));
    if (!context.has("label")) {
      set_.declare(schema);
      return;
    }
    schema.row_name = "thing";
    schema.row_metrics = {text("echo", 255, "The label")};
    set_.declare(schema, {context.text("label")});
  }

  void sample() {
    if (is_triggered()) misbehave();
    if (!job_.empty() && access(job_.c_str(), F_OK) == 0) context_.name_job("42");
    ++seq_;
    for (size_t i = 0; i < count_; ++i) set_.put(i, trial_value(name_, seq_, i));
    if (!set_.labels().empty()) set_.row(0).put(0, set_.labels()[0]);
  }

  int descriptor() const { return fifo_.get(); }
  void wake() { misbehave(); }

  void pause() {}
  void resume() {}

 private:
  bool is_triggered() const { return !trigger_.empty() && access(trigger_.c_str(), F_OK) == 0; }

  void misbehave() {
    if (fault_ == "error") throw std::runtime_error("the trigger is there");
    if (fault_ == "unavailable") throw Unavailable("no such device");
    if (fault_ == "crash") raise(SIGABRT);
    if (fault_ == "dawdle") std::this_thread::sleep_for(std::chrono::milliseconds(400));
    while (fault_ == "hang") ::pause();
    if (fault_ == "leak") leaked_bytes_.emplace_back(4 << 20, 'x');
    for (int i = 0; fault_ == "leak_descriptors" && i < 16; ++i) leaked_.emplace_back(dup(2));
    if (fault_ == "crash_in_thread") {
      std::thread([] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        raise(SIGABRT);
      }).detach();
    }
  }

  Context context_;
  std::string name_;
  size_t count_;
  std::string fault_;
  std::string trigger_;
  std::string job_;
  Set set_;
  Fd fifo_;
  uint64_t seq_ = 0;
  std::list<std::string> leaked_bytes_;
  std::list<Fd> leaked_;
};

}  // namespace
}  // namespace tessera::test

TESSERA_SAMPLER(tessera::test::Trial)
