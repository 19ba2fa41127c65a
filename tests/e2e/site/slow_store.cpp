// A store that takes a set time for each sample, and notes how late each one was.
#include <fcntl.h>

#include <list>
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
            .options = {
                {"path", OptionType::path, "The file", {}, "", true},
                {"cost", OptionType::duration, "Time for each sample", "100us"},
                {"value_cost", OptionType::duration, "Time for each value of another schema", "0s"},
                {"exits_while", OptionType::path, "Ends the process while this file exists"}}};
  }

  explicit SlowStore(Context context)
      : file_(open(context.text("path").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644)),
        cost_(context.duration("cost")),
        value_cost_(context.duration("value_cost")),
        trigger_(context.has("exits_while") ? context.text("exits_while") : "") {}

  const std::string& cursor() const { return no_cursor_; }
  Schema& prepare(Schema schema) { return schemas_.emplace_back(std::move(schema)); }

  void write(const Schema& schema, const tessera_sample& sample) {
    if (!trigger_.empty() && access(trigger_.c_str(), F_OK) == 0) _exit(3);
    if (schema.name != "trial") {
      const size_t values = schema.metrics.size() + sample.row_count * schema.row_metrics.size();
      return std::this_thread::sleep_for(values * value_cost_);
    }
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
  std::chrono::nanoseconds value_cost_;
  std::string trigger_;
  std::string no_cursor_;
  std::string lines_;
  uint64_t written_ = 0;
  std::list<Schema> schemas_;
};

}  // namespace
}  // namespace tessera::test

TESSERA_STORE(tessera::test::SlowStore)
