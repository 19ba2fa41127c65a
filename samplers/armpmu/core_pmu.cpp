#include "samplers/armpmu/core_pmu.hpp"

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "samplers/common/perf/event.hpp"

namespace tessera::samplers::arm {
namespace {

constexpr uint64_t highest_event = 0xffff;
constexpr size_t most_event_counters = 31;

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(tolower(static_cast<unsigned char>(letter)));
  return text;
}

ChosenEvent resolve(const std::string& typed, const std::vector<CorePmu>& pmus) {
  const std::string name = lower_case(typed);
  const std::optional<uint64_t> number = name == "cycles" ? cpu_cycles : perf::parse_value(name);
  if (number == cpu_cycles || name == "cpu_cycles") {
    throw BadOption("events: '" + typed + "' is always counted, as 'cycles'; leave it out");
  }
  if (number > highest_event) throw BadOption("events: " + typed + " is above 0xffff");
  if (number && !is_common_event(*number)) {
    char metric[32];
    snprintf(metric, sizeof metric, "event_0x%x", static_cast<unsigned>(*number));
    return {metric, *number};
  }
  for (const CorePmu& pmu : pmus) {
    for (const auto& [its_number, its_name] : pmu.events()) {
      if (its_number == number || its_name == name) return {its_name, its_number};
    }
  }
  throw BadOption("events: this processor does not implement '" + typed + "'; choose from " +
                  pmus.front().sysfs().path() + "/events");
}

}  // namespace

std::vector<CorePmu> CorePmu::find_all(Context context) {
  std::vector<CorePmu> found;
  for (const std::string& name : perf::Pmu::names(context)) {
    // Core PMUs have names such as armv8_pmuv3_0, unlike arm_spe_0, arm_dsu_0 or arm_cmn_0.
    if (!name.starts_with("armv8_") && !name.starts_with("armv9_")) continue;
    if (auto pmu = perf::Pmu::find(context, name)) found.push_back(CorePmu(std::move(*pmu)));
  }
  if (found.empty()) {
    throw Unavailable(
        "there is no Arm PMUv3 here; run this sampler only on arm64, and in a virtual machine have "
        "the hypervisor expose the PMU");
  }
  return found;
}

CorePmu::CorePmu(perf::Pmu pmu) : pmu_(std::move(pmu)) {
  for (const std::string& name : pmu_.event_names()) {
    if (const auto code = pmu_.event(name)) events_.emplace(code->config, name);
  }
}

/// No file gives the number of counters, so this grows a group until the driver refuses it.
size_t CorePmu::count_event_counters(Context context) const {
  perf_event_attr cycles = attr(cpu_cycles);
  cycles.exclude_kernel = 1;
  cycles.exclude_hv = 1;
  // The group must not run, but the driver's check of its size ignores events that are disabled.
  cycles.disabled = 1;
  cycles.enable_on_exec = 1;
  perf::Group group(perf::Target::this_thread());
  int error = 0;
  while (error == 0 && group.size() <= most_event_counters) error = group.add(cycles);
  if (group.empty() || (error != 0 && error != EINVAL)) {
    perf::throw_open_failure(context, "cycles of " + pmu_.name(), error);
  }
  return group.size() - 1;
}

std::vector<ChosenEvent> choose_events(Context context, const std::vector<CorePmu>& pmus) {
  const std::vector<std::string> typed = context.list("events");
  if (typed.size() > most_event_counters) throw BadOption("events: no PMU can count more than 31");
  std::vector<ChosenEvent> chosen;
  for (const std::string& word : typed) {
    ChosenEvent event = resolve(word, pmus);
    if (std::any_of(chosen.begin(), chosen.end(),
                    [&](const ChosenEvent& earlier) { return earlier.number == event.number; })) {
      throw BadOption("events: " + event.metric + " is named twice");
    }
    chosen.push_back(std::move(event));
  }
  return chosen;
}

}  // namespace tessera::samplers::arm
