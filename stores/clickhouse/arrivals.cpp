#include "stores/clickhouse/arrivals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <tessera/context.hpp>

#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {
namespace {

using std::chrono::days;
using std::chrono::seconds;

/// The clock begins here, so that days from before its start have positive times too.
constexpr nanoseconds first_reading = days(36'500);
/// The year 2000. An earlier date comes from a clock that was never set.
constexpr int64_t first_plausible_day = 10'957;
constexpr int64_t last_possible_day = INT64_MAX / day_ns;
constexpr int most_jumps_a_day = 16;

seconds wall_clock() {
  return std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

Arrivals::Arrivals(Cluster& cluster, stores::RetentionClock& clock, nanoseconds period)
    : cluster_(cluster), clock_(clock), period_(period), today_(wall_clock() / days(1)) {
  follow_clock();
  wanderers_since_ = now();
}

void Arrivals::note(std::string_view producer, int64_t day) {
  if (day == last_noted_day_) return;
  if (std::abs(day - today_) <= 1) {
    noted_.emplace(day, "");
    last_noted_day_ = day;
    return;
  }
  auto found = wanderers_.find(producer);
  if (found == wanderers_.end()) found = wanderers_.emplace(producer, Wanderer()).first;
  Wanderer& wanderer = found->second;
  // A backlog, or a clock that is steadily wrong, goes from one day to the next.
  const auto near = wanderer.days.lower_bound(day - 1);
  if (near == wanderer.days.end() || *near > day + 1) {
    if (wanderer.jumps == most_jumps_a_day) {
      throw Rejected(fmt::format("the times of node '{}' have jumped to over {} far dates in a day",
                                 producer, most_jumps_a_day));
    }
    ++wanderer.jumps;
  }
  wanderer.days.insert(day);
  noted_.emplace(day, producer);
}

bool Arrivals::record() {
  today_ = wall_clock() / days(1);
  if (now() - wanderers_since_ > days(1)) {
    wanderers_.clear();
    wanderers_since_ = now();
  }
  std::map<Key, nanoseconds> lines;
  bool begins_day = false;
  for (const Key& key : noted_) {
    const auto known = recorded_.find(key);
    if (known != recorded_.end() && known->second >= now() + period_) continue;
    lines.try_emplace(key);
    begins_day = begins_day || (key.second.empty() && known == recorded_.end());
  }
  if (!lines.empty()) {
    follow_clock();
    // The second period allows for a collector whose clock is that much behind another's.
    for (auto& [key, until] : lines) until = now() + 2 * period_;
    insert(lines);
    std::erase_if(recorded_, [&](const auto& entry) { return entry.second < now(); });
    for (const auto& [key, until] : lines) recorded_[key] = until;
  }
  noted_.clear();
  last_noted_day_.reset();
  return begins_day;
}

bool Arrivals::is_writing(int64_t day) const {
  // A slow commit can outlast the day's line, which is renewed only as the next is sent.
  if (noted_.contains({day, ""})) return true;
  const auto found = recorded_.find({day, ""});
  return found != recorded_.end() && found->second > now();
}

std::map<int64_t, Arrivals::Day> Arrivals::read(const std::map<int64_t, int64_t>& modified_by_day) {
  follow_clock();
  std::map<int64_t, Day> found;
  for (Server& server : cluster_.servers()) {
    const std::string answer = server.select(fmt::format(
        "SELECT day, max(until_ns), maxIf(until_ns, producer = '') FROM {} GROUP BY day",
        server.table(arrivals_table)));
    for (Values values(answer); !values.empty();) {
      Day& day = found[values.number<int64_t>()];
      day.all = std::max(day.all, nanoseconds(values.number<int64_t>()));
      day.timely = std::max(day.timely, nanoseconds(values.number<int64_t>()));
    }
  }

  // A day without a line for timely samples is aged by its date. The present is taken to be the
  // earlier of the wall clock and the servers' last write.
  int64_t last_modified = 0;
  for (const auto& [day, modified] : modified_by_day)
    last_modified = std::max(last_modified, modified);
  const seconds present = std::min(wall_clock(), seconds(last_modified));
  std::map<Key, nanoseconds> lines;
  for (const auto& [number, modified] : modified_by_day) {
    Day& day = found[number];
    if (day.timely != nanoseconds(0)) continue;
    const seconds end = number < first_plausible_day
                            ? seconds(modified)
                            : seconds(days(std::min(number, last_possible_day) + 1));
    day.timely = now() - std::clamp<seconds>(present - end, seconds(0), days(36'000));
    day.all = std::max(day.all, day.timely);
    lines[{number, ""}] = day.timely;
  }
  try {
    if (!lines.empty()) insert(lines);
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): a full disk must not stop retention
  }
  return found;
}

std::set<std::string> Arrivals::late_producers(int64_t day, nanoseconds time) {
  std::set<std::string> producers;
  for (Server& server : cluster_.servers()) {
    const std::string answer = server.select(
        fmt::format("SELECT DISTINCT producer FROM {} WHERE day = {} AND until_ns > {}",
                    server.table(arrivals_table), day, std::max<int64_t>(time.count(), 0)));
    for (Values values(answer); !values.empty();) producers.insert(values.string());
  }
  return producers;
}

void Arrivals::follow_clock() {
  nanoseconds latest = first_reading;
  for (Server& server : cluster_.servers()) {
    const std::string answer =
        server.select("SELECT max(written_ns) FROM " + server.table(arrivals_table));
    if (!answer.empty()) latest = std::max(latest, nanoseconds(Values(answer).number<int64_t>()));
  }
  if (latest > now()) clock_ = stores::RetentionClock({}, latest);
}

/// Every server gets the lines, so that they outlast any one.
void Arrivals::insert(const std::map<Key, nanoseconds>& lines) {
  std::string rows;
  for (const auto& [key, until] : lines) {
    put(rows, now().count());
    put(rows, until.count());
    put(rows, key.first);
    put(rows, key.second);
  }
  // Sent as a table of its own, since some releases parse the start of an INSERT's data as SQL.
  for (Server& server : cluster_.servers()) {
    server.execute_with("INSERT INTO " + server.table(arrivals_table) + " SELECT * FROM given",
                        arrival_columns, rows);
  }
}

}  // namespace tessera::clickhouse
