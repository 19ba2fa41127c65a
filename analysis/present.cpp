#include "analysis/present.hpp"

#include <set>

namespace tessera::analysis {

Nanos start_of_future(Reader& store, const SchemaSummary& schema) {
  const Nanos start = wall_now() + usual_clock_error;
  if (!schema.last || *schema.last < start) return Nanos::max();

  // If most nodes go on past that time, it is this machine's clock that is behind.
  std::set<std::string, std::less<>> all;
  std::set<std::string, std::less<>> going_on;
  const auto note = [&](const SampleHead& head) {
    if (!all.contains(head.producer)) all.emplace(head.producer);
    if (head.time >= start && !going_on.contains(head.producer)) going_on.emplace(head.producer);
    return false;
  };
  store.read(
      {.schema = schema.name, .period = {start - 1min, start + 1min}, .metrics = no_metrics()},
      {.take = [](Sample&) { return true; }, .wants = note});
  return 2 * going_on.size() > all.size() ? Nanos::max() : start;
}

}  // namespace tessera::analysis
