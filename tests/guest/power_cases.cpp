// powerpmu against the kernel's POWER drivers.
#include <thread>

#include "tests/guest/driver.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

constexpr uint64_t all_checks = 22;
constexpr uint64_t bit37 = 0x20'0000'0000;
constexpr const char* with_branches = "mmcra_bhrb_disable";
constexpr const char* without_branches = "mmcra_bhrb_disable_no_branch";

struct Machine {
  const char* pmu_name;
  uint64_t pvr_version;
  bool isa_3_1;
  uint64_t not_applicable;
  bool compatibility_mode = false;
  bool bare_metal = false;
};

Reading probe(const std::vector<std::string>& options = {}) {
  return SamplerRig("powerpmu", "/", options).sample();
}

void require_none(const Reading& reading, const std::string& verdict) {
  for (const std::string& check : reading.labels()) {
    if (reading(check, "verdict") != verdict) continue;
    std::ostringstream message;
    message << check << ": " << verdict << ": " << reading(check, "reason") << ", raw " << std::hex
            << reading(check, "raw");
    require(false, message.str());
  }
}

void require_clean(const Reading& reading, const Machine& machine) {
  require_none(reading, "fail");
  require_none(reading, "inconclusive");
  require_equal(reading("not_applicable"), machine.not_applicable);
  require_equal(reading("passed"), all_checks - machine.not_applicable);
}

void pass_every_check(const Machine& machine) {
  SamplerRig rig("powerpmu", "/");
  for (int round = 0; round < 3; ++round) require_clean(rig.sample(), machine);
  const Reading reading = rig.sample();
  require_equal(reading("pmu_name"), machine.pmu_name);
  require_equal(reading("pvr").u64() >> 16, machine.pvr_version);
  require_equal(reading("isa_3_1"), int{machine.isa_3_1});
  require_equal(reading("compatibility_mode"), int{machine.compatibility_mode});
  require_equal(shell("tessera sample powerpmu --expect failed=0").status, 0);
}

void see_bit_37() {
  const Reading reading = probe();
  require_equal(reading(with_branches, "raw").u64() & bit37, 0);
  require_equal(reading(with_branches, "bhrb_disable"), 0);
  // The buffer has 32 places, of which an indirect branch takes two.
  const uint64_t entries = reading(with_branches, "bhrb_entries").u64();
  require(entries >= 16 && entries <= 32, std::to_string(entries) + " branches");
  require_equal(reading(without_branches, "raw").u64() & bit37, bit37);
  require_equal(reading(without_branches, "bhrb_disable"), 1);
  require_equal(reading(without_branches, "bhrb_entries"), absent);
  printf("note: MMCRA is %#lx with a branch stack, and %#lx without\n",
         reading(with_branches, "raw").u64(), reading(without_branches, "raw").u64());
}

void skip_bit_37() {
  const Reading reading = probe();
  for (const char* check : {with_branches, without_branches}) {
    require_equal(reading(check, "verdict"), "not applicable");
    require_equal(reading(check, "raw"), absent);
  }
  require_equal(reading("mmcra_bhrb_any", "bhrb_disable"), absent);
}

void decode_mmcra(const Machine& machine) {
  const Reading reading = probe();
  const std::map<std::string, int> fields = {
      {"thresh_select", 1}, {"thresh_start", 3}, {"thresh_stop", 5}, {"sample_enable", 1},
      {"eligibility", 5},   {"sample_mode", 0},  {"sdar_mode", 0},   {"ifm", 0}};
  for (const auto& [field, value] : fields) {
    require_equal(reading("mmcra_thresh_marked_sample", field), value);
  }
  require_equal(reading("mmcra_thresh_cmp", "thresh_cmp"), machine.isa_3_1 ? 0x1fa : 0x13e);
  require_equal(reading("mmcra_bhrb_any_call", "ifm"), 1);
  require_equal(reading("mmcra_bhrb_any_call", "sdar_mode"), 2);
}

/// One bit of each field that a check looks at, or a refusal that it counts on.
std::multimap<std::string, std::string> falsehoods(const Machine& machine) {
  const auto flip = [](int number, int bit) {
    std::ostringstream order;
    order << "flip " << number << ' ' << std::hex << (uint64_t{1} << bit);
    return order.str();
  };
  enum { mmcra = 44, mmcr0, mmcr1, mmcr2, mmcr3 };
  return {{with_branches, flip(mmcra, 37)},
          {without_branches, flip(mmcra, 37)},
          {"mmcra_bhrb_any", flip(mmcra, 30)},
          {"mmcra_bhrb_any_call", flip(mmcra, 31)},
          {"mmcra_bhrb_ind_call", flip(mmcra, 31)},
          {"mmcra_bhrb_cond", flip(mmcra, 30)},
          {"bhrb_filter_map", "accept"},
          {"mmcr0_exceptionbits", flip(mmcr0, 26)},
          {"mmcr0_exceptionbits", flip(mmcr0, 7)},
          {"mmcr0_exceptionbits", "mute"},
          {"mmcr0_cc56run", flip(mmcr0, 8)},
          {"mmcr0_pmccext", flip(mmcr0, 9)},
          {"mmcr0_pmcjce", flip(mmcr0, 14)},
          {"mmcr0_fc56_pmc56", flip(mmcr0, 4)},
          {"mmcr0_fc56_pmc1ce", flip(mmcr0, 4)},
          {"mmcr0_fc56_pmc1ce", flip(mmcr0, 15)},
          {"mmcr1_comb", flip(mmcr1, 33)},
          {"mmcr1_sel_unit_cache", flip(mmcr1, 24)},
          {"mmcr1_sel_unit_cache", flip(mmcr1, 63)},
          {"mmcr1_sel_unit_cache", flip(mmcr1, 47)},
          {"mmcr2_fcs_fch", flip(mmcr2, machine.bare_metal ? 57 : 63)},
          {"mmcr2_l2l3", flip(mmcr2, 7)},
          {"mmcr3_src", flip(mmcr3, 49)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 0)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 2)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 6)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 11)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 15)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 18)},
          {"mmcra_thresh_marked_sample", flip(mmcra, 43)},
          {"mmcra_thresh_cmp", flip(mmcra, machine.isa_3_1 ? 55 : 54)},
          {"bhrb_no_crash_wo_pmu", "accept"},
          {"intr_regs_no_crash_wo_pmu", "accept"}};
}

void fail_every_check(const Machine& machine) {
  const Reading honest = probe();
  const auto orders = falsehoods(machine);
  for (const std::string& check : honest.labels()) {
    if (honest(check, "verdict") == "not applicable") continue;
    require(orders.contains(check), "nothing falsifies " + check);
    for (auto [order, end] = orders.equal_range(check); order != end; ++order) {
      const std::string& how = order->second;
      tampered(how, [&] {
        const Reading reading = probe({"include=" + check});
        require(reading("failed") == 1, check + " did not fail under: " + how);
        if (how.starts_with("flip"))
          require_equal(reading(check, "reason"), "wrong register value");
      });
    }
  }
  // The falsifier itself does no harm: no check looks at this bit.
  tampered("flip 44 1000000000", [&] { require_clean(probe(), machine); });
}

void fail_health_check() {
  const Output output = shell(
      "TAMPER='flip 44 2000000000' LD_PRELOAD=libguest_tamper.so "
      "tessera sample powerpmu --expect failed=0");
  require_text(output.text, "failed is 2, not 0");
  require_equal(output.status, 1);
}

void run_beside_monotonic(const Machine& machine) {
  SamplerRig rig("powerpmu", "/");
  for (const char* option : {"pinned=false", "pinned=true", "microstackshots=true"}) {
    SamplerRig monotonic("monotonic", "/", {option});
    for (int round = 0; round < 3; ++round) {
      const Reading reading = rig.sample();
      require_none(reading, "fail");
      require_equal(reading("mmcra_bhrb_any", "shared"), 1);
      for (const char* check : {with_branches, without_branches}) {
        require_equal(reading(check, "verdict"), machine.isa_3_1 ? "pass" : "not applicable");
      }
      require(monotonic.sample_all().at("monotonic")("cpu0", "cycles") != absent, "it stopped");
    }
  }
  const Reading alone = rig.sample();
  require_clean(alone, machine);
  require_equal(alone("mmcra_bhrb_any", "shared"), 0);
}

void fail_beside_monotonic() {
  const SamplerRig monotonic("monotonic", "/");
  tampered("flip 44 2000000000", [] { require_equal(probe()(with_branches, "verdict"), "fail"); });
}

/// Opens an event as `perf record -a -j FILTER` would: on PMC6, where MMCR1 does not show it.
void run_beside_branch_profiler(const Machine& machine) {
  const Fd profiler = open_on_cpu0({.type = PERF_TYPE_RAW,
                                    .config = 0x600f4,
                                    .sample_period = 100'000'000,
                                    .sample_type = PERF_SAMPLE_BRANCH_STACK,
                                    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY_CALL});
  const Reading reading = probe();
  require_none(reading, "fail");
  // This check comes after all those of branches, and shows the filter that they left.
  require_equal(reading("mmcr0_pmcjce", "ifm"), 1);
  require_equal(reading("mmcra_bhrb_any_call", "verdict"), "pass");
  require_equal(reading("mmcra_bhrb_any", "verdict"), "inconclusive");
  require_equal(reading("bhrb_filter_map", "verdict"), "inconclusive");
  if (!machine.isa_3_1) return;
  require_equal(reading(without_branches, "verdict"), "inconclusive");
  require_equal(reading(without_branches, "bhrb_disable"), 0);
}

/// The driver of Linux 5.10 samples no register after MMCR2 or SIER3, and never sets C56RUN.
void run_on_old_kernel(const Machine& machine) {
  tampered(machine.isa_3_1 ? "lack 51" : "lack 48", [&] { require_clean(probe(), machine); });
  const Scratch root;
  root.link("sys", "/sys");
  root.write("proc/sys/kernel/osrelease", "5.10.0-32-powerpc64le\n");
  tampered("flip 45 100", [&] {
    const Reading reading = SamplerRig("powerpmu", root.path()).sample();
    require_none(reading, "fail");
    require_equal(reading("mmcr0_cc56run", "verdict"), "not applicable");
  });
}

void run_without_counters() {
  std::vector<Fd> rivals;
  for (const uint64_t event : {0x1001eU, 0x2001eU, 0x3001eU, 0x4001eU, 0x500faU, 0x600f4U}) {
    rivals.push_back(open_on_cpu0({.type = PERF_TYPE_RAW, .config = event, .pinned = 1}));
  }
  const Reading reading = probe({"include=mmcra_bhrb_any,mmcr2_fcs_fch"});
  require_equal(reading("inconclusive"), 2);
  require_equal(reading("mmcr2_fcs_fch", "reason"), "other events hold the counters");
}

void follow_calling_thread(const Machine& machine) {
  SamplerRig rig("powerpmu", "/");
  Reading elsewhere;
  std::thread([&] { elsewhere = rig.sample(); }).join();
  require_clean(elsewhere, machine);
  require_clean(rig.sample(), machine);
}

void run_unprivileged(const Machine& machine) {
  const std::string paranoid = "/proc/sys/kernel/perf_event_paranoid";
  as_ordinary_user([] { require_refusal("powerpmu", 1, "permission denied; run as root"); });
  write_setting(paranoid, "2");
  as_ordinary_user([&] { require_clean(probe(), machine); });
  write_setting(paranoid, "3");
}

void run_verdict_cases(const Machine& machine) {
  run_case("powerpmu: every check that applies passes", [&] { pass_every_check(machine); });
  if (machine.isa_3_1) {
    run_case("powerpmu: bit 37 is clear with a branch stack, and set without", see_bit_37);
  } else {
    run_case("powerpmu: the checks of bit 37 are not applicable", skip_bit_37);
  }
  run_case("powerpmu: every check fails on a wrong value", [&] { fail_every_check(machine); });
  run_case("powerpmu: no false alarm beside monotonic", [&] { run_beside_monotonic(machine); });
}

void run_all_cases(const Machine& machine) {
  run_verdict_cases(machine);
  run_case("powerpmu: MMCRA is decoded", [&] { decode_mmcra(machine); });
  if (machine.isa_3_1) {
    run_case("powerpmu: --expect failed=0 exits 1 on a wrong bit 37", fail_health_check);
    run_case("powerpmu: a true alarm beside monotonic", fail_beside_monotonic);
  }
  run_case("powerpmu: a branch profiler keeps its filter",
           [&] { run_beside_branch_profiler(machine); });
  run_case("powerpmu: no refusal or false alarm with an older driver",
           [&] { run_on_old_kernel(machine); });
  run_case("powerpmu: inconclusive when others hold every counter", run_without_counters);
  run_case("powerpmu: any thread may sample", [&] { follow_calling_thread(machine); });
  run_case("powerpmu: a steady sample allocates nothing and opens no file", [] {
    const CallCounts cost = SamplerRig("powerpmu", "/").steady_cost(3);
    require_equal(cost.allocations, 0);
    require_equal(cost.opens, 0);
  });
  run_case("powerpmu: an ordinary user needs perf_event_paranoid 2, and is told the remedy",
           [&] { run_unprivileged(machine); });
  run_case("armpmu: says that the hardware is not its own",
           [] { require_refusal("armpmu", 1, "no Arm PMUv3"); });
}

void run_power10() {
  run_all_cases({"POWER10", 0x80, true, 0});
  run_monotonic_cases();
  note_cost("powerpmu");
}

void run_power9() {
  run_all_cases({"POWER9", 0x4e, false, 8});
  run_totals_cases("monotonic", {"cycles", "instructions"});
}

[[maybe_unused]] const bool added = add_guests({
    {"power10", run_power10},
    {"power9", run_power9},
    {"power11", [] { run_verdict_cases({"Power11", 0x82, true, 0}); }},
    {"power10-compat",
     [] { run_verdict_cases({"POWER10", 0x80, false, 9, /*compatibility_mode=*/true}); }},
    {"power10-bare-metal",
     [] { run_verdict_cases({"POWER10", 0x80, true, 0, false, /*bare_metal=*/true}); }},
});

}  // namespace
}  // namespace tessera::test
