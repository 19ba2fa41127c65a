#include "stores/history/sink.hpp"

#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/units.hpp"
#include "stores/history/appender.hpp"
#include "stores/history/head.hpp"
#include "stores/history/job_file.hpp"
#include "stores/history/retention.hpp"
#include "stores/history/sealer.hpp"

namespace tessera::stores {
namespace {

using namespace history;

constexpr size_t most_waiting_spans = 100'000;
/// A new day's files, with their -wal and -shm, take over 1 MiB at once.
constexpr int64_t least_margin = 3 << 19;

class HistorySink final : public SampleSink {
 public:
  explicit HistorySink(std::string directory)
      : directory_(std::move(directory)),
        batch_bytes_(require_room().batch_bytes()),
        head_(open_head(directory_, batch_bytes_)),
        clock_(saved_clock(*head_)),
        appender_(*head_, clock_, 2 * batch_bytes_),
        jobs_(directory_, *head_, batch_bytes_),
        sealer_(directory_, *head_, clock_, batch_bytes_) {}

  void write(const Sample& sample) override {
    appender_.add(sample);
    jobs_.add(sample);
    if (jobs_.changed_count() >= most_waiting_spans) jobs_.commit(clock_.now());
    unchecked_bytes_ +=
        static_cast<int64_t>(sizeof sample + sample.words.size() * sizeof(uint64_t));
    if (unchecked_bytes_ < 8 * batch_bytes_) return;
    unchecked_bytes_ = 0;
    require_room();
  }

  // An hour's rollups need the first samples of the next.
  void reached(Nanos time) override { seal(std::max(time, all_time.since) - slot, false); }

  void finish() override {
    seal(Nanos::max(), true);
    if (sealer_.has_marked_a_day()) seal(Nanos::max(), true);
    sealer_.days().close_files();
  }

 private:
  /// Past its share, the daemon's store would delete days to make room for the copy.
  Usage require_room() const {
    check_place(directory_);
    Usage usage = Usage::measure(directory_, saved_limits(directory_));
    if (usage.total() > usage.limit - std::max(usage.limit / 20, least_margin)) {
      fail("{} takes {} of the {} that it may; make room or raise its limit, and copy again",
           directory_, format_size(usage.total()), format_size(usage.limit));
    }
    return usage;
  }

  void seal(Nanos until, bool is_last) {
    jobs_.commit(clock_.now());
    appender_.commit();
    appender_.forget_ended_sets();
    const std::vector<Pending> work = sealer_.hours_until(until);
    for (size_t done = 0; done < work.size();) {
      require_room();
      const StoreLock lock(directory_, StoreLock::Wait::yes);
      done += sealer_.seal_some(std::span(work).subspan(done));
      for (const Damage& damage : sealer_.take_damage()) log_once(damage.describe(directory_));
    }
    while (sealer_.tidy_some(is_last)) continue;
  }

  void log_once(const std::string& text) {
    if (logged_.insert(text).second) log_line(text);
  }

  const std::string directory_;
  const int64_t batch_bytes_;
  std::unique_ptr<WriteFile> head_;
  RetentionClock clock_;
  Appender appender_;
  JobFile jobs_;
  Sealer sealer_;
  int64_t unchecked_bytes_ = 0;
  std::set<std::string> logged_;
};

}  // namespace

std::unique_ptr<SampleSink> open_history_sink(const std::string& directory) {
  return std::make_unique<HistorySink>(absolute_path(directory));
}

}  // namespace tessera::stores
