#include "stores/remote_write/progress.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>

namespace tessera::remote_write {
namespace {

std::mutex records_mutex;

}  // namespace

struct ProgressClaim::Record {
  std::string instance;  ///< Of the last store that claimed it, as are the settings.
  Settings settings;
  std::optional<Nanos> released_at;  ///< Absent while it is claimed.
  Progress progress;
};

ProgressClaim::ProgressClaim(const std::string& instance, const Settings& settings) {
  // It is never destroyed, since a store's thread may still run when the process exits.
  static auto& records = *new std::list<Record>;
  // A store that is long gone may have had the name or the settings too, so the latest one wins.
  const auto released_at = [&](const Record& record) {
    const bool fits = record.settings == settings ||
                      (record.instance == instance && record.settings.url == settings.url);
    return fits ? record.released_at : std::nullopt;
  };
  const std::lock_guard lock(records_mutex);
  const auto latest = std::ranges::max_element(records, {}, released_at);
  record_ = latest != records.end() && released_at(*latest)
                ? &*latest
                : &records.emplace_back(Record{.settings = settings});
  record_->instance = instance;
  record_->settings = settings;
  record_->released_at.reset();
}

ProgressClaim::~ProgressClaim() {
  const std::lock_guard lock(records_mutex);
  record_->released_at = steady_now();
}

Progress& ProgressClaim::progress() {
  return record_->progress;
}

}  // namespace tessera::remote_write
