#include "analysis/intervals.hpp"

#include <algorithm>
#include <map>

namespace tessera::analysis {

Nanos round_interval(Nanos wait) {
  for (Nanos unit = 100'000s; unit >= 1ms; unit /= 10) {
    const Nanos round = (wait + unit / 2) / unit * unit;
    if (std::chrono::abs(round - wait) <= wait / 50) return round;
  }
  return std::max<Nanos>(std::chrono::round<std::chrono::milliseconds>(wait), 1ms);
}

std::vector<Nanos> find_intervals(Reader& store, Selection selection) {
  constexpr size_t enough_waits = 7;
  constexpr size_t most_heads = 500'000;
  struct Seen {
    uint64_t seq = 0;
    Nanos time{};
    std::vector<Nanos> waits;
  };
  std::map<std::tuple<std::string, std::string, std::string>, Seen> sets;
  size_t heads = 0;
  bool has_enough = false;
  const auto note = [&](const SampleHead& head) {
    if (has_enough) return true;  // a sample must be taken to end the reading
    Seen& seen = sets[{std::string(head.producer), std::string(head.set), std::string(head.epoch)}];
    const Nanos wait = std::chrono::abs(head.time - seen.time);
    if (seen.seq != 0 && (head.seq == seen.seq + 1 || head.seq + 1 == seen.seq) && wait <= 48h)
      seen.waits.push_back(wait);
    seen.seq = head.seq;
    seen.time = head.time;
    return has_enough = seen.waits.size() >= enough_waits || ++heads >= most_heads;
  };
  selection.metrics = no_metrics();
  store.read(selection, {.take = [](Sample&) { return false; }, .wants = note});

  std::vector<Nanos> intervals;
  for (auto& [identity, seen] : sets) {
    if (seen.waits.empty()) continue;
    std::sort(seen.waits.begin(), seen.waits.end());
    intervals.push_back(round_interval(seen.waits[(seen.waits.size() - 1) / 2]));
  }
  return intervals;
}

}  // namespace tessera::analysis
