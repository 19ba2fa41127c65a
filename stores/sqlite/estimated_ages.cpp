#include "stores/sqlite/estimated_ages.hpp"

#include <algorithm>
#include <vector>

namespace tessera::sqlite {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t places_per_table = 256;
constexpr int64_t samples_per_place = 64;
/// The year 2020. An earlier stamp comes from a clock that was never set.
constexpr int64_t earliest_ns = 1'577'836'800'000'000'000;

std::vector<int64_t> sorted_times(const std::map<std::string, int64_t>& stamps) {
  std::vector<int64_t> times;
  times.reserve(stamps.size());
  for (const auto& [producer, time] : stamps) times.push_back(time);
  std::sort(times.begin(), times.end());
  return times;
}

}  // namespace

AgeEstimator::AgeEstimator(const Database& database, SampleTables& tables)
    : database_(database),
      now_ns_(nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()) {
  // This machine's clock may be ahead, so it is no later than most nodes last said.
  Stamps stamps;
  for (const auto& [name, table] : tables) read_stamps(table, INT64_MAX, stamps);
  const std::vector<int64_t> times = sorted_times(stamps);
  if (!times.empty()) now_ns_ = times[(times.size() - 1) / 2];
}

void AgeEstimator::read_stamps(const SampleTable& table, int64_t rowid, Stamps& stamps) const {
  Statement select(database_, "SELECT producer, time_ns FROM " + sql_name(table.name()) +
                                  " WHERE rowid <= ? ORDER BY rowid DESC LIMIT ?");
  for (select.with(rowid, samples_per_place); select.step();) {
    const int64_t time = select.integer(1);
    if (time < earliest_ns) continue;
    int64_t& latest = stamps[std::string(select.text(0))];
    latest = std::max(latest, std::min(time, now_ns_));
  }
}

std::map<int64_t, nanoseconds> AgeEstimator::ages(SampleTable& table) const {
  std::map<int64_t, nanoseconds> found;
  const std::optional<int64_t> first = table.first_rowid();
  if (!first) return found;
  const int64_t last = table.last_rowid().value_or(*first);
  const int64_t stride = last / places_per_table - *first / places_per_table + 1;
  int64_t arrived = 0;
  for (int64_t place = *first;; place += std::min(stride, last - place)) {
    const int64_t rowid = table.last_rowid(place).value_or(*first);
    Stamps stamps;
    read_stamps(table, rowid + std::min(samples_per_place / 2, last - rowid), stamps);
    const std::vector<int64_t> times = sorted_times(stamps);
    // Stamps from the future say nothing, and would make all that follows look new.
    // Nor do those of a backlog, which are older than an earlier place's.
    if (!times.empty() && times[times.size() / 2] < now_ns_ && times[times.size() / 2] > arrived) {
      arrived = times[times.size() / 2];
      found[rowid] = nanoseconds(now_ns_ - arrived);
    }
    if (place == last) return found;
  }
}

}  // namespace tessera::sqlite
