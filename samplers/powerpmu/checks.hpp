// What each check asks of the PMU, and how its answer is judged. Nothing here calls the kernel.
#pragma once

#include <optional>
#include <vector>

#include "samplers/powerpmu/platform.hpp"
#include "samplers/powerpmu/registers.hpp"

namespace tessera::samplers::power {

/// Published as verdict_code.
enum class Verdict : uint8_t { pass, fail, inconclusive, not_applicable };

const char* name_of(Verdict verdict);

struct RawEvent {
  uint64_t config = 0;
  uint64_t config1 = 0;

  int pmc() const { return static_cast<int>(config >> 16 & 0xf); }
};

enum class Method : uint8_t {
  sample,              ///< Take a sample, and compare a register with a pattern.
  filter_map,          ///< See which branch filters can be opened.
  software_branches,   ///< A software event must be refused a branch stack.
  software_registers,  ///< A software event must be refused the PMU's registers.
};

struct Check {
  const char* name;
  Method method = Method::sample;
  /// A group. The first is sampled; the others only have to be on the PMU with it.
  std::vector<RawEvent> events;
  uint64_t branch_filter = 0;  ///< A PERF_SAMPLE_BRANCH_ bit, or 0 for no branch stack.
  Pattern expected;
  std::optional<Pattern> expected_on_bare_metal;
  /// Whether another program's event on the same CPU could legitimately change the bits.
  bool others_can_disturb = false;
  const char* why_not_applicable = nullptr;
  /// The kernel is older than the upstream change that sets these bits. A distribution may have
  /// backported it, so the check runs, but a wrong value is no failure.
  bool driver_may_lack = false;

  bool opens_branch_stack() const { return branch_filter != 0 || method == Method::filter_map; }
};

/// Every check, in the order of the rows.
std::vector<Check> checks_for(const Platform& platform);

/// The branch filters that the driver should accept, as PERF_SAMPLE_BRANCH_ bits.
uint64_t valid_branch_filters(const Platform& platform);

/// Older drivers take two branch filters at once, and apply one of them.
bool must_refuse_filter_pairs(const Platform& platform);

struct Snapshot {
  Registers registers;
  std::optional<uint64_t> branches;  ///< Entries in the branch stack, if one was asked for.
  std::optional<uint64_t> mispredicted;
};

struct Comparison {
  const char* subject;
  uint64_t raw;
  uint64_t mask;
  uint64_t expected;
};

struct Finding {
  Verdict verdict;
  const char* reason = nullptr;  ///< None for a pass.
  std::optional<Comparison> comparison;
  std::optional<Snapshot> snapshot;
  bool shared = false;  ///< The snapshot shows events other than the check's.
};

Finding judge(const Check& check, const Snapshot& snapshot);

/// Takes a sample without a branch stack, in which any other event on the CPU shows.
Check survey_check();

/// Whether the check could change what another program records, judging by `survey`, the result of
/// survey_check() on its CPU. A CPU has one branch filter. The driver sets it even for an event
/// that is only opened, and never restores the earlier one.
bool would_replace_filter(const Check& check, const Finding& survey, const Platform& platform);

}  // namespace tessera::samplers::power
