#include "samplers/powerpmu/checks.hpp"

#include <linux/perf_event.h>

namespace tessera::samplers::power {
namespace {

constexpr RawEvent instructions_on_pmc5{0x500fa};
constexpr RawEvent cycles_on_pmc6{0x600f4};
constexpr RawEvent cycles_on_pmc1{0x1001e};
constexpr RawEvent cycles_on_pmc4{0x4001e};
constexpr uint64_t marked_threshold_event = 0x35'3404'01e0;

Check sampling(const char* name, RawEvent event, Pattern expected) {
  return {.name = name, .events = {event}, .expected = expected};
}

Check branches(const char* name, uint64_t filter, Pattern expected) {
  Check check = sampling(name, instructions_on_pmc5, expected);
  check.branch_filter = filter;
  return check;
}

/// A sample of any event in the group shows how `subject` is encoded. So this samples instructions,
/// and needs no workload that makes each rare event happen.
Check encoding(const char* name, RawEvent subject, Pattern expected) {
  Check check = sampling(name, instructions_on_pmc5, expected);
  check.events.push_back(subject);
  return check;
}

/// For a field that all events on a CPU share.
Check disturbable(Check check) {
  check.others_can_disturb = true;
  // Beside an event on PMC5, another program's event on PMC6 would leave no trace. If the check
  // asks for both counters, one event is moved to a programmable counter, and shows in MMCR1.
  if (check.events[0].pmc() == 5) check.events.push_back(cycles_on_pmc6);
  return check;
}

/// POWER10's driver gained PMCCEXT, the threshold and C56RUN one by one, the last in Linux 5.16.
Check late_on_power10(Check check, const Platform& platform) {
  check.driver_may_lack = platform.isa_3_1 && platform.predates({5, 16});
  return check;
}

Check threshold_compare(const Platform& platform) {
  constexpr uint64_t power9_field = 0x13e;
  constexpr uint64_t power10_threshold = 1000;
  const bool isa_3_1 = platform.isa_3_1;
  const RawEvent event = isa_3_1 ? RawEvent{marked_threshold_event, power10_threshold}
                                 : RawEvent{marked_threshold_event | power9_field << 40};
  const uint64_t field = isa_3_1 ? encode_threshold(power10_threshold) : power9_field;
  Check check =
      disturbable(encoding("mmcra_thresh_cmp", event, mmcra::thresh_cmp(isa_3_1).is(field)));
  if (platform.compatibility_mode) check.why_not_applicable = "compatibility mode";
  return late_on_power10(check, platform);
}

/// exclude_kernel freezes a counter in whichever state the kernel runs in.
Check kernel_freeze() {
  Check check = sampling("mmcr2_fcs_fch", cycles_on_pmc1, mmcr2::freeze_in_supervisor(1).is(1));
  check.expected_on_bare_metal = mmcr2::freeze_in_hypervisor(1).is(1);
  return check;
}

bool shows_other_events(const Check& check, const Registers& registers) {
  const auto uses = [&](int first, int last) {
    return std::any_of(check.events.begin(), check.events.end(),
                       [&](RawEvent event) { return event.pmc() >= first && event.pmc() <= last; });
  };
  for (int pmc = 1; pmc <= 4; ++pmc) {
    const bool programmed =
        mmcr1::selector(pmc).in(registers) != 0 || mmcr1::unit(pmc).in(registers) != 0;
    if (programmed && !uses(pmc, pmc)) return true;
  }
  // A user of PMC5 or PMC6 sets PMCjCE too. Without that, a clear FC56 is simply wrong.
  return !uses(5, 6) && mmcr0::fc56.in(registers) == 0 && mmcr0::pmcjce.in(registers) == 1;
}

}  // namespace

const char* name_of(Verdict verdict) {
  constexpr const char* names[] = {"pass", "fail", "inconclusive", "not applicable"};
  return names[static_cast<size_t>(verdict)];
}

std::vector<Check> checks_for(const Platform& platform) {
  const auto isa_3_1 = [&](Check check) {
    if (!platform.isa_3_1) check.why_not_applicable = "needs ISA 3.1 (POWER10)";
    return check;
  };
  return {
      // Any one event that wants branches switches the buffer on, so others can only clear the bit.
      isa_3_1(branches("mmcra_bhrb_disable", PERF_SAMPLE_BRANCH_ANY, mmcra::bhrb_disable.is(0))),
      isa_3_1(disturbable(branches("mmcra_bhrb_disable_no_branch", 0, mmcra::bhrb_disable.is(1)))),

      disturbable(branches("mmcra_bhrb_any", PERF_SAMPLE_BRANCH_ANY, mmcra::ifm.is(0))),
      disturbable(branches("mmcra_bhrb_any_call", PERF_SAMPLE_BRANCH_ANY_CALL, mmcra::ifm.is(1))),
      isa_3_1(disturbable(
          branches("mmcra_bhrb_ind_call", PERF_SAMPLE_BRANCH_IND_CALL, mmcra::ifm.is(2)))),
      isa_3_1(disturbable(branches("mmcra_bhrb_cond", PERF_SAMPLE_BRANCH_COND, mmcra::ifm.is(3)))),
      {"bhrb_filter_map", Method::filter_map},

      disturbable(sampling("mmcr0_exceptionbits", instructions_on_pmc5,
                           mmcr0::pmae.is(0) | mmcr0::pmao.is(1))),
      isa_3_1(late_on_power10(sampling("mmcr0_cc56run", instructions_on_pmc5, mmcr0::c56run.is(1)),
                              platform)),
      isa_3_1(late_on_power10(sampling("mmcr0_pmccext", cycles_on_pmc4, mmcr0::pmccext.is(1)),
                              platform)),
      // If the event is moved off PMC5, the event that took its place sets the same two bits.
      sampling("mmcr0_pmcjce", instructions_on_pmc5, mmcr0::pmcjce.is(1)),
      sampling("mmcr0_fc56_pmc56", instructions_on_pmc5, mmcr0::fc56.is(0)),
      disturbable(
          sampling("mmcr0_fc56_pmc1ce", cycles_on_pmc1, mmcr0::fc56.is(1) | mmcr0::pmc1ce.is(1))),

      encoding("mmcr1_comb", {0x4'6880}, mmcr1::combine(4).is(2)),
      disturbable(encoding(
          "mmcr1_sel_unit_cache", {0x21'c040},
          mmcr1::selector(1).is(0x40) | mmcr1::unit(1).is(0xc) | mmcr1::cache_select.is(2))),
      kernel_freeze(),
      isa_3_1(disturbable(encoding("mmcr2_l2l3", {0x100'0004'6080}, mmcr2::l2l3_select.is(1)))),
      isa_3_1(encoding("mmcr3_src", {0x13'4000'0001'c040}, mmcr3::source(1).is(0x9a))),

      disturbable(encoding("mmcra_thresh_marked_sample", {marked_threshold_event},
                           mmcra::thresh_select.is(1) | mmcra::thresh_start.is(3) |
                               mmcra::thresh_stop.is(5) | mmcra::sample_enable.is(1) |
                               mmcra::eligibility.is(5) | mmcra::sample_mode.is(0) |
                               mmcra::sdar_mode.is(0))),
      threshold_compare(platform),

      {"bhrb_no_crash_wo_pmu", Method::software_branches},
      {"intr_regs_no_crash_wo_pmu", Method::software_registers},
  };
}

uint64_t valid_branch_filters(const Platform& platform) {
  constexpr uint64_t power9 = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL;
  constexpr uint64_t power10 = power9 | PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND;
  return platform.power10_driver ? power10 : power9;
}

bool must_refuse_filter_pairs(const Platform& platform) {
  return !platform.predates({6, 1});
}

Finding judge(const Check& check, const Snapshot& snapshot) {
  const Registers& registers = snapshot.registers;
  const Pattern expected = msr::hypervisor.in(registers) == 1
                               ? check.expected_on_bare_metal.value_or(check.expected)
                               : check.expected;
  Finding finding{.verdict = Verdict::pass,
                  .comparison = Comparison{name_of(expected.which), registers[expected.which],
                                           expected.mask, expected.value},
                  .snapshot = snapshot,
                  .shared = shows_other_events(check, registers)};
  if (expected.matches(registers)) return finding;
  if (check.driver_may_lack) {
    finding.verdict = Verdict::not_applicable;
    finding.reason = "needs Linux 5.16";
    return finding;
  }
  const bool excused = finding.shared && check.others_can_disturb;
  finding.verdict = excused ? Verdict::inconclusive : Verdict::fail;
  finding.reason = excused ? "other events share the register" : "wrong register value";
  return finding;
}

Check survey_check() {
  return disturbable(sampling("survey", instructions_on_pmc5, {}));
}

bool would_replace_filter(const Check& check, const Finding& survey, const Platform& platform) {
  // The filter is set even for an event that gets no counter.
  if (!survey.snapshot) return survey.verdict == Verdict::inconclusive;
  const Registers& registers = survey.snapshot->registers;
  // Before ISA 3.1, a recording of all branches looks the same as none.
  const bool may_record = !platform.isa_3_1 || mmcra::bhrb_disable.in(registers) == 0;
  if (!survey.shared || !may_record) return false;
  constexpr uint64_t filter_by_ifm[] = {PERF_SAMPLE_BRANCH_ANY, PERF_SAMPLE_BRANCH_ANY_CALL,
                                        PERF_SAMPLE_BRANCH_IND_CALL, PERF_SAMPLE_BRANCH_COND};
  return check.branch_filter != filter_by_ifm[mmcra::ifm.in(registers)];
}

}  // namespace tessera::samplers::power
