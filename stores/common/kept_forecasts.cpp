// The file is text: a line for the clock, and then three for each disk: its name, the size of the
// store's data, and the forecast.
#include "stores/common/kept_forecasts.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <utility>

namespace tessera::stores {
namespace {

constexpr std::chrono::nanoseconds longest_unsaved = std::chrono::minutes(1);

}  // namespace

void KeptForecasts::keep_in(const std::string& file) {
  if (std::exchange(file_, file) == file) return;
  std::ifstream lines(file);
  std::string line;
  if (!std::getline(lines, line)) return;
  clock_ = RetentionClock(line);
  int64_t bytes = 0;
  for (std::string disk;
       std::getline(lines, disk) && std::getline(lines >> bytes >> std::ws, line);)
    by_disk_[disk] = {std::clamp<int64_t>(bytes, 0, INT64_MAX / 2), DiskForecast(line)};
}

const DiskForecast& KeptForecasts::observe(const std::string& disk, int64_t bytes,
                                           int64_t deleted) {
  Disk& known = by_disk_[disk];
  known.bytes = bytes;
  const std::string before = known.forecast.save();
  known.forecast.observe(clock_.now(), bytes, deleted);
  if (!file_.empty() && (clock_.now() >= next_save_ || known.forecast.save() != before)) save();
  return known.forecast;
}

/// A failure must not stop the store. The next save tries again.
void KeptForecasts::save() {
  next_save_ = clock_.now() + longest_unsaved;
  const std::string draft = file_ + ".new";
  std::ofstream out(draft);
  out << clock_.save() << '\n';
  for (const auto& [name, disk] : by_disk_)
    out << name << '\n' << disk.bytes << '\n' << disk.forecast.save() << '\n';
  out.close();
  if (out) std::rename(draft.c_str(), file_.c_str());
}

}  // namespace tessera::stores
