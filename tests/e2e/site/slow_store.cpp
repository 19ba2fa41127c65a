// A store that takes a set time for each sample, and notes how late each one was.
#include <fcntl.h>

#include <thread>

#include <tessera/fd.hpp>
#include <tessera/store.hpp>

namespace tessera::test {
namespace {

class SlowStore {
 public:
  static PluginInfo info() {
    return {.name = "slow",
            .summary = "Writes lines 'PRODUCER SEQ MILLISECONDS_LATE', slowly",
            .options = {{"path", OptionType::path, "The file", {}, "", true},
                        {"cost", OptionType::duration, "Time for each sample", "100us"}}};
  }

  explicit SlowStore(Context context)
      : file_(open(context.text("path").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644)),
        cost_(context.duration("cost")) {}

  const std::string& cursor() const { return no_cursor_; }
  bool& prepare(const Schema& schema) { return schema.name == "trial" ? wanted_ : unwanted_; }

  void write(bool wanted, const tessera_sample& sample) {
    if (!wanted) return;
    if (++written_ % 50 == 0) std::this_thread::sleep_for(50 * cost_);
    const auto late = std::chrono::system_clock::now().time_since_epoch() -
                      std::chrono::nanoseconds(sample.time_ns);
    lines_ += std::string(sample.producer) + " " + std::to_string(sample.seq) + " " +
              std::to_string(late / std::chrono::milliseconds(1)) + "\n";
  }

  void commit(std::string_view /*cursor*/) {
    if (::write(file_.get(), lines_.data(), lines_.size()) < 0) throw_errno("cannot write");
    lines_.clear();
  }

 private:
  Fd file_;
  std::chrono::nanoseconds cost_;
  std::string no_cursor_;
  std::string lines_;
  uint64_t written_ = 0;
  bool wanted_ = true;
  bool unwanted_ = false;
};

}  // namespace
}  // namespace tessera::test

TESSERA_STORE(tessera::test::SlowStore)
