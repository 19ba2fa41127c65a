#include "stores/history/upkeep.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "stores/common/file_system.hpp"
#include "stores/history/head.hpp"

namespace tessera::history {
namespace {

constexpr int tick_ms = 250;
constexpr int retry_ms = 3000;
constexpr Nanos list_every = 3s;
constexpr Nanos measure_every = 30s;
/// The scrubber reads 4 MiB a second, which is a terabyte in three days.
constexpr Nanos scrub_every = 1s;
constexpr size_t scrub_bytes = 4 << 20;
/// Longer than the wait between two hours, so that a reader rarely sees a file being opened.
constexpr Nanos close_after = 90min;
constexpr Nanos longest_lag = 3h;
/// A loss that leaves no trace in a file is reported for this long.
constexpr Nanos notice_time = 1h;
constexpr size_t most_warnings = 16;

}  // namespace

Upkeep::Upkeep(std::string directory, const Limits& limits)
    : directory_(std::move(directory)),
      limits_(limits),
      retention_(directory_, limits),
      scrubber_(directory_),
      usage_(Usage::measure(directory_, limits)),
      batch_bytes_(usage_.batch_bytes()),
      wake_(eventfd(0, EFD_CLOEXEC)) {
  if (!wake_) throw_errno("cannot make an eventfd");
  if (usage_.total() <= usage_.limit) return;
  if (const StoreLock lock(directory_, StoreLock::Wait::no); lock.is_held()) make_room();
}

Upkeep::~Upkeep() {
  is_stopping_ = true;
  eventfd_write(wake_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

void Upkeep::start(const stores::RetentionClock& clock) {
  head_.emplace(directory_ + "/" + head_name, head_tables(), batch_bytes_);
  sealer_.emplace(directory_, *head_, clock_.emplace(clock), batch_bytes_);
  if (path_exists(directory_ + "/" + damaged_head_name)) {
    note({{damaged_head_name,
           "samples of unfinished hours may be lost; remove it to end this report"}});
  }
  report_.values_that_fit = room_for_samples() / sealer_->bytes_per_value();
  thread_ = std::thread([this] { run(); });
}

Upkeep::Report Upkeep::report() {
  const std::lock_guard lock(mutex_);
  if (is_head_damaged_) throw sqlite::Damaged(fault_);
  std::erase_if(troubles_, [&](const auto& entry) {
    return entry.second.second < steady_now() || !path_exists(directory_ + "/" + entry.first);
  });
  Report report = std::exchange(report_, {.values_that_fit = report_.values_that_fit});
  report.problem = fault_;
  if (fault_.empty() && !troubles_.empty()) {
    report.problem = troubles_.begin()->second.first;
    if (troubles_.size() > 1) report.problem += fmt::format(" (and {} more)", troubles_.size() - 1);
  }
  return report;
}

void Upkeep::run() {
  while (!is_stopping_) {
    int wait_ms = retry_ms;
    std::string fault;
    bool is_head_damaged = false;
    try {
      wait_ms = step() ? 0 : tick_ms;
      if (steady_now() - caught_up_ > longest_lag)
        fault = "it finishes hours more slowly than they come";
    } catch (const sqlite::Damaged& error) {
      fault = error.what();
      is_head_damaged = true;
    } catch (const std::exception& error) {
      fault = fmt::format("it cannot finish hours or delete days: {}", error.what());
      measured_ = {};
    }
    {
      const std::lock_guard lock(mutex_);
      fault_ = fault;
      is_head_damaged_ = is_head_damaged;
    }
    if (is_head_damaged) return;
    pollfd wake{wake_.get(), POLLIN, 0};
    poll(&wake, 1, wait_ms);
  }
}

bool Upkeep::step() {
  const StoreLock lock(directory_, StoreLock::Wait::no);
  if (!lock.is_held() || head_->was_moved()) return false;
  keep_limits();
  if (steady_now() - scrubbed_ >= scrub_every) {
    scrubbed_ = steady_now();
    note(scrubber_.step(scrub_bytes));
  }
  const bool has_ended = done_ == work_.size();
  const bool is_list_old = steady_now() - listed_ >= list_every;
  // Tidying looks at every chain, so it does not follow every batch.
  const bool is_tight = usage_.head > usage_.limit / 4;
  if ((has_ended || is_list_old) && sealer_->tidy_some(is_tight)) return true;
  if (is_list_old || (has_ended && is_head_too_large())) {
    listed_ = steady_now();
    work_ = is_head_too_large() ? sealer_->hours_until(Nanos::max()) : sealer_->due();
    done_ = 0;
  }
  if (done_ == work_.size()) {
    caught_up_ = steady_now();
    sealer_->close_files(close_after);
    return false;
  }
  done_ += sealer_->seal_some(std::span(work_).subspan(done_));
  note(sealer_->take_damage());
  return true;
}

void Upkeep::keep_limits() {
  // What is free tells cheaply how much the store can have grown.
  const int64_t growth = usage_.free - stores::free_bytes(directory_).value_or(usage_.free);
  const int64_t margin = std::min(usage_.limit - usage_.total(), usage_.limit / 8) / 2;
  if (measured_ != 0ns && steady_now() - measured_ < measure_every && growth <= margin) return;
  measured_ = steady_now();
  usage_ = Usage::measure(directory_, limits_);
  make_room();
  const std::vector<std::string> expired = retention_.find_expired(usage_, *head_, clock_->now());
  if (!expired.empty()) sealer_->close_files();
  for (const std::string& name : expired) remove_file(directory_ + "/" + name);
  const std::lock_guard lock(mutex_);
  report_.values_that_fit = room_for_samples() / sealer_->bytes_per_value();
}

/// On a small disk, hours are finished early, since blocks take less room.
bool Upkeep::is_head_too_large() const {
  const sqlite::Database& head = head_->database();
  const int64_t pages = head.number("PRAGMA page_count") - head.number("PRAGMA freelist_count");
  return pages * head.number("PRAGMA page_size") > usage_.limit / 4;
}

double Upkeep::room_for_samples() const {
  const int64_t others = usage_.total() - usage_.by_tier[static_cast<size_t>(Tier::raw)];
  return static_cast<double>(std::max<int64_t>(usage_.limit - others, 0));
}

void Upkeep::make_room() {
  if (usage_.total() <= usage_.limit) return;
  // The room of a deleted file stays taken while it is open.
  if (sealer_) sealer_->close_files();
  const Retention::Evicted evicted = retention_.make_room(usage_);
  const std::lock_guard lock(mutex_);
  report_.evicted += evicted.samples;
  for (const DayFile& file : evicted.files) {
    const std::string text = fmt::format("{}/{} was deleted before its time, to keep within {}",
                                         directory_, file.name, format_size(usage_.limit));
    if (report_.warnings.size() < most_warnings) report_.warnings.push_back(text);
    if (file.tier != Tier::raw)
      troubles_[folder_of(file.tier)] = {text, steady_now() + notice_time};
  }
}

void Upkeep::note(const std::vector<Damage>& damage) {
  const std::lock_guard lock(mutex_);
  for (const Damage& one : damage) {
    const std::string text = one.describe(directory_);
    const Nanos until = one.file == head_name ? steady_now() + notice_time : Nanos::max();
    if (troubles_.insert_or_assign(one.file, std::pair(text, until)).second &&
        report_.warnings.size() < most_warnings) {
      report_.warnings.push_back(text);
    }
  }
}

}  // namespace tessera::history
