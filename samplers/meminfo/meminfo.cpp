#include <tessera/sampler.hpp>

#include "samplers/common/keyed_set.hpp"

namespace tessera::samplers {
namespace {

/// The unit is the line's own: HugePages_Total and its like count pages, and have none.
Metric describe(const std::string& key, std::string_view unit) {
  return gauge(key, std::string(unit), "");
}

class Meminfo : public KeyedSet {
 public:
  static PluginInfo info() {
    return {.name = "meminfo",
            .summary = "Memory use, from /proc/meminfo",
            .schemas = {{"meminfo", {gauge("KEY", "kB", "Each line of the file, unscaled")}}}};
  }

  explicit Meminfo(Context context)
      : KeyedSet(context, "meminfo", "/proc/meminfo", ':', describe) {}
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Meminfo)
