#include "transport/ldms/import/perf_events.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <span>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "transport/ldms/import/values.hpp"

namespace tessera::ldms::import {
namespace {

// Each list is in the order of its numbers in linux/perf_event.h.
constexpr std::string_view hardware[] = {"cpu-cycles",
                                         "instructions",
                                         "cache-references",
                                         "cache-misses",
                                         "branch-instructions",
                                         "branch-misses",
                                         "bus-cycles",
                                         "stalled-cycles-frontend",
                                         "stalled-cycles-backend",
                                         "ref-cycles"};
constexpr std::string_view software[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults"};
constexpr std::string_view caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                       "iTLB",      "branch",    "node"};
constexpr std::string_view cache_accesses[] = {"loads", "stores", "prefetches"};
constexpr std::string_view cache_misses[] = {"load-misses", "store-misses", "prefetch-misses"};

/// What PAPI's other presets count depends on the processor, and is known only to PAPI.
constexpr std::pair<std::string_view, std::string_view> other_names[] = {
    {"papi-tot-cyc", "cpu-cycles"},     {"papi-tot-ins", "instructions"},
    {"papi-ref-cyc", "ref-cycles"},     {"papi-br-ins", "branch-instructions"},
    {"papi-br-msp", "branch-misses"},   {"cycles", "cpu-cycles"},
    {"branches", "branch-instructions"}};

/// Empty past the list's end.
std::string name_at(std::span<const std::string_view> names, uint64_t index) {
  return index < names.size() ? std::string(names[index]) : "";
}

/// Empty for tracepoints and further PMUs, whose numbers can change at each boot.
std::string event_of(uint64_t type, uint64_t config) {
  if (type == PERF_TYPE_HARDWARE) return name_at(hardware, config);
  if (type == PERF_TYPE_SOFTWARE) return name_at(software, config);
  if (type == PERF_TYPE_RAW) return fmt::format("r{:x}", config);
  // A cache event's config holds the cache, the operation and the result, a byte each.
  const uint64_t result = config >> 16;
  const std::string cache = name_at(caches, config & 0xff);
  const std::string operation =
      name_at(result == 0 ? cache_accesses : cache_misses, config >> 8 & 0xff);
  if (type != PERF_TYPE_HW_CACHE || result > 1 || cache.empty() || operation.empty()) return "";
  return cache + "-" + operation;
}

/// A preset, or libpfm's name for a generic event. Empty for any other.
std::string event_of(const std::string& papi_name) {
  std::string name = lowercase(papi_name);
  std::replace(name.begin(), name.end(), '_', '-');
  for (const std::string_view prefix : {"perf::", "perf-count-hw-", "perf-count-sw-"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  for (const auto& [other, event] : other_names) {
    if (name == other) return std::string(event);
  }
  const bool is_generic =
      std::ranges::count(hardware, name) + std::ranges::count(software, name) > 0;
  return is_generic ? name : "";
}

/// As C writes numbers: 0x before hexadecimal, and 0 before octal.
uint64_t take_number(Line& line, const char* attribute, const char* otherwise) {
  const std::string typed = line.take(attribute).value_or(otherwise);
  char* end = nullptr;
  errno = 0;
  const uint64_t number = strtoull(typed.c_str(), &end, 0);
  if (typed.empty() || *end != '\0' || errno != 0)
    line.refuse(fmt::format("{}={} is not a number", attribute, typed));
  return number;
}

}  // namespace

void PerfEvents::follow_action(Line& line) {
  const std::string action = line.take("action").value_or("");
  if (action == "add") add_counter(line);
  if (action == "del") {
    const std::string metric = line.require("metricname");
    std::erase_if(counters_, [&](const Counter& counter) { return counter.metric == metric; });
  }
}

void PerfEvents::add_counter(Line& line) {
  const std::string metric = line.require("metricname");
  for (const char* attribute : {"type", "id", "cpu"}) {
    if (has_variable(line.take(attribute).value_or("")))
      return line.pass_over(fmt::format("the value of {}= is not known", attribute));
  }
  if (line.take("pid").value_or("-1") != "-1")
    return line.pass_over("Tessera counts whole CPUs, and not one process");
  const uint64_t type = take_number(line, "type", "0");
  const uint64_t config = take_number(line, "id", "0");
  const uint64_t cpu = take_number(line, "cpu", "-1");
  if (cpu >= 8192) line.refuse("a counter needs pid=, or cpu= from 0 to 8191");
  std::string event = event_of(type, config);
  if (event.empty()) return line.pass_over("add this event by its name; see tessera-perfevent(7)");
  // LDMS counts in user mode. The clocks ignore that, and the scheduler's events would stay at 0.
  if (!matches_any({"*-clock", "context-switches", "cpu-migrations"}, event)) event += ":u";
  line.notice(fmt::format("{} becomes the event {}", metric, event));
  counters_.push_back({metric, event, std::to_string(cpu)});
}

void PerfEvents::add_papi(Line& line, const Words& names) {
  Words unknown;
  for (const std::string& name : names) {
    if (const std::string event = event_of(name); event.empty()) {
      unknown.push_back(name);
    } else {
      counters_.push_back({name, event, ""});
    }
  }
  if (unknown.empty()) return;
  line.notice(fmt::format(
      "these have no generic event, so add them by their codes as tessera-perfevent(7) says: {}",
      join(unknown, " ")));
}

/// The plugin counts each of its events on each of its CPUs, which covers every pair of LDMS's.
Json::Value PerfEvents::options() const {
  Words events;
  Words cpus;
  for (const Counter& counter : counters_) {
    if (std::ranges::count(events, counter.event) == 0) events.push_back(counter.event);
    if (std::ranges::count(cpus, counter.cpu) == 0) cpus.push_back(counter.cpu);
  }
  Json::Value options;
  if (!events.empty()) options["events"] = list_of(events);
  if (!cpus.empty() && !cpus.front().empty()) options["cpus"] = join(cpus, ",");
  return options;
}

}  // namespace tessera::ldms::import
