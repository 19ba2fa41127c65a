#include <algorithm>

#include <tessera/sampler.hpp>

#include "samplers/common/keyed_set.hpp"

namespace tessera::samplers {
namespace {

/// Keys that begin with nr_ are mostly levels, and the others events. These are the exceptions.
bool is_level(std::string_view key) {
  constexpr std::string_view events[] = {"nr_dirtied",   "nr_written", "nr_throttled_written",
                                         "nr_foll_pin_", "nr_tlb_",    "nr_vmscan_"};
  if (key == "workingset_nodes") return true;
  return key.starts_with("nr_") && std::none_of(std::begin(events), std::end(events),
                                                [&](auto event) { return key.starts_with(event); });
}

Metric describe(const std::string& key, std::string_view /*unit*/) {
  return is_level(key) ? gauge(key, "", "") : counter(key, "", "");
}

class Vmstat : public KeyedSet {
 public:
  static PluginInfo info() {
    return {.name = "vmstat",
            .summary = "Virtual memory levels and events, from /proc/vmstat",
            .schemas = {{"vmstat",
                         {gauge("nr_KEY", "", "Each level in the file, unscaled"),
                          counter("KEY", "", "Each event count in the file")}}}};
  }

  explicit Vmstat(Context context) : KeyedSet(context, "vmstat", "/proc/vmstat", ' ', describe) {}
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Vmstat)
