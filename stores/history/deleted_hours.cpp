#include "stores/history/deleted_hours.hpp"

#include "core/base/units.hpp"

namespace tessera::history {
namespace {

struct NodeCounts {
  size_t lacking = 0;
  size_t all = 0;
};

NodeCounts count_nodes(Snapshot& snapshot, Tier tier, Nanos start) {
  std::set<std::string> rolled_up;
  std::set<std::string> having;
  for (const Tier one : all_tiers)
    snapshot.add_nodes(one, start, {}, one > tier ? rolled_up : having);
  snapshot.with_file(day_file(Tier::hourly, start).name, [&](Connection& file) {
    sqlite::Statement& select =
        file.query("SELECT node FROM blocks WHERE hour = ? AND outlives_samples", start.count());
    while (select.step()) having.erase(std::string(select.text(0)));
  });
  const auto lacking =
      std::count_if(rolled_up.begin(), rolled_up.end(),
                    [&](const std::string& node) { return !having.contains(node); });
  snapshot.add_pending_nodes(start, rolled_up);
  return {static_cast<size_t>(lacking), rolled_up.size()};
}

}  // namespace

std::vector<Period> find_deleted(OpenStore& store, Tier tier, Period period) {
  Snapshot& snapshot = store.snapshot();
  /// Whether each has a partial file.
  std::map<Nanos, bool> days;
  store.read([&] {
    days.clear();
    for (const Tier one : all_tiers) {
      for (const DayFile& file : snapshot.days(one)) {
        if (!period.within({file.day, file.day + day}).is_empty() &&
            !snapshot.has_day(Tier::raw, file.day) && !snapshot.has_day(tier, file.day)) {
          days[file.day] |= file.is_partial;
        }
      }
    }
  });

  std::vector<Period> gone;
  Period of_a_few = no_period;
  for (const auto& [first, is_partial] : days) {
    const Period part = period.within({first, first + day});
    if (!is_partial && part.until - part.since == day) {
      gone.push_back(part);
      continue;
    }
    for (Nanos start = start_of_step(part.since, hour); start < part.until; start += hour) {
      NodeCounts nodes;
      store.read([&] { nodes = count_nodes(snapshot, tier, start); });
      if (2 * nodes.lacking > nodes.all) {
        gone.push_back({start, start + hour});
      } else if (nodes.lacking > 0) {
        of_a_few = of_a_few.joined({start, start + hour});
      }
    }
  }
  if (!of_a_few.is_empty()) {
    store.note(fmt::format("some nodes' {} from {} to {} have been deleted",
                           tier == Tier::raw ? "raw samples" : "5-minute rollups",
                           format_time(of_a_few.since), format_time(of_a_few.until)));
  }
  return gone;
}

}  // namespace tessera::history
