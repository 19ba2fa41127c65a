#include "samplers/perfevent/generic_events.hpp"

#include <cctype>

namespace tessera::samplers {
namespace {

struct NamedEvent {
  std::string_view name;
  uint64_t config;
  const char* unit = "events";
};

constexpr NamedEvent hardware[] = {
    {"cycles", PERF_COUNT_HW_CPU_CYCLES, "cycles"},
    {"cpu-cycles", PERF_COUNT_HW_CPU_CYCLES, "cycles"},
    {"instructions", PERF_COUNT_HW_INSTRUCTIONS, "instructions"},
    {"cache-references", PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "instructions"},
    {"branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "instructions"},
    {"branch-misses", PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_COUNT_HW_BUS_CYCLES, "cycles"},
    {"stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "cycles"},
    {"stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "cycles"},
    {"ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES, "cycles"}};

constexpr NamedEvent software[] = {{"cpu-clock", PERF_COUNT_SW_CPU_CLOCK, "nanoseconds"},
                                   {"task-clock", PERF_COUNT_SW_TASK_CLOCK, "nanoseconds"},
                                   {"page-faults", PERF_COUNT_SW_PAGE_FAULTS},
                                   {"faults", PERF_COUNT_SW_PAGE_FAULTS},
                                   {"context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES},
                                   {"cs", PERF_COUNT_SW_CONTEXT_SWITCHES},
                                   {"cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS},
                                   {"migrations", PERF_COUNT_SW_CPU_MIGRATIONS},
                                   {"minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN},
                                   {"major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
                                   {"alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS},
                                   {"emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS}};

constexpr NamedEvent caches[] = {
    {"l1-dcache-", PERF_COUNT_HW_CACHE_L1D}, {"l1-icache-", PERF_COUNT_HW_CACHE_L1I},
    {"llc-", PERF_COUNT_HW_CACHE_LL},        {"dtlb-", PERF_COUNT_HW_CACHE_DTLB},
    {"itlb-", PERF_COUNT_HW_CACHE_ITLB},     {"branch-", PERF_COUNT_HW_CACHE_BPU},
    {"node-", PERF_COUNT_HW_CACHE_NODE}};

/// A cache event's config holds the cache, the operation and the result, a byte each.
constexpr uint64_t loads = PERF_COUNT_HW_CACHE_OP_READ << 8;
constexpr uint64_t stores = PERF_COUNT_HW_CACHE_OP_WRITE << 8;
constexpr uint64_t prefetches = PERF_COUNT_HW_CACHE_OP_PREFETCH << 8;
constexpr uint64_t misses = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
constexpr NamedEvent cache_operations[] = {
    {"loads", loads},           {"load-misses", loads | misses},
    {"stores", stores},         {"store-misses", stores | misses},
    {"prefetches", prefetches}, {"prefetch-misses", prefetches | misses}};

template <size_t count>
std::optional<perf::EventCode> look_up(const NamedEvent (&table)[count], uint32_t type,
                                       std::string_view name) {
  for (const NamedEvent& entry : table) {
    if (entry.name != name) continue;
    return perf::EventCode{.type = type, .config = entry.config, .unit = entry.unit};
  }
  return std::nullopt;
}

}  // namespace

std::optional<perf::EventCode> generic_event(std::string_view name) {
  std::string plain;
  for (const unsigned char letter : name) {
    plain += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  }
  if (auto code = look_up(hardware, PERF_TYPE_HARDWARE, plain)) return code;
  if (auto code = look_up(software, PERF_TYPE_SOFTWARE, plain)) return code;
  for (const NamedEvent& cache : caches) {
    if (!plain.starts_with(cache.name)) continue;
    auto code = look_up(cache_operations, PERF_TYPE_HW_CACHE, plain.substr(cache.name.size()));
    if (code) code->config |= cache.config;
    return code;
  }
  return std::nullopt;
}

}  // namespace tessera::samplers
