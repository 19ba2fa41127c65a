// The shipped xe plugin on simulated GPUs.
#include <sys/inotify.h>

#include <filesystem>

#include "tests/samplers/xe/node.hpp"

namespace tessera::test {
namespace {

constexpr const char* gt0 = "0000:03:00.0/gt0";
constexpr const char* gt1 = "0000:03:00.0/gt1";
constexpr const char* render = "0000:03:00.0/gt0/rcs0";
constexpr const char* far_gt = "0000:83:00.0/gt2";
constexpr const char* far_engine = "0000:83:00.0/gt2/ccs0";

struct Round {
  Reading gts;
  std::optional<Reading> engines;

  Value busy(const std::string& engine) const { return engines.value()(engine, "busy"); }
};

Round next(GpuNode& node, SamplerRig& rig, double seconds = 1) {
  node.pass(seconds);
  const auto sets = rig.sample_all();
  Round round{sets.at("xe/gts")};
  if (sets.contains("xe/engines")) round.engines = sets.at("xe/engines");
  return round;
}

/// What the plugin logs in two rounds, and the second.
std::pair<std::string, Round> two_rounds(GpuNode& node, const Words& options = GpuNode::from_pmu) {
  const Fd log(memfd_create("log", MFD_CLOEXEC));
  struct Redirect {
    Fd saved{dup(STDERR_FILENO)};
    ~Redirect() { dup2(saved.get(), STDERR_FILENO); }
  } const redirect;
  dup2(log.get(), STDERR_FILENO);
  SamplerRig rig = node.open(options);
  next(node, rig);
  Round round = next(node, rig);
  return {slurp(fmt::format("/proc/self/fd/{}", log.get())), std::move(round)};
}

Gpu i915_gpu(const std::string& address, Shape shape = Shape::complete) {
  return {address,
          "i915",
          0,
          shape,
          {{0, 0, false, 1300, 1400, 0.5}},
          {{0, 0, 0, {0.5}}, {0, 4, 1, {0.125}}},
          3};
}

TEST_CASE("each GT of each GPU has its own frequency, from the first sample on") {
  GpuNode node;
  node.plug(1, media_gpu());
  node.plug(0, two_tile_gpu());
  node.plug(2, {"0000:c1:00.0", "amdgpu", 0, Shape::no_pmu});
  SamplerRig rig = node.open();
  const Reading gts = rig.sample_all().at("xe/gts");
  CHECK(gts.labels() == Words{gt0, gt1, "0000:83:00.0/gt0", far_gt});
  CHECK(gts("gpus") == 2);
  CHECK(gts(gt0, "actual_frequency") == 1200);
  CHECK(gts(gt0, "requested_frequency") == 1500);
  CHECK(gts(gt1, "actual_frequency") == 650);
  CHECK(gts(gt1, "role") == "media");
  CHECK(gts(far_gt, "actual_frequency") == 1017);
  CHECK(gts(far_gt, "tile") == 1);
  CHECK(gts(far_gt, "source") == "pmu");
  CHECK(gts(far_gt, "highest_frequency") == 2000);
  CHECK(gts(gt0, "mean_actual_frequency") == absent);

  const auto& events = node.machine.events;
  CHECK(std::count_if(events.begin(), events.end(), [](auto& e) { return !e.leader; }) == 2);
  CHECK(events.size() == 2 * (4 + 5));
  CHECK(node.machine.node_opens == 2);
}

TEST_CASE("the configs are the test vectors, and virtual functions get rows of their own") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  gpu.total_vfs = 7;
  gpu.engines[2].busy[3] = 0.5;
  node.root.write(GpuNode::device(gpu) + "/sriov_numvfs", "0\n");
  node.plug(1, {"0000:03:00.1", "xe", 0, Shape::no_pmu});
  node.root.link("sys/bus/pci/devices/0000:03:00.1/physfn", "../0000:03:00.0");
  CHECK(two_rounds(node).first.empty());
  SamplerRig rig = node.open();
  CHECK(next(node, rig).engines->labels().size() == 3);

  node.root.write(GpuNode::device(gpu) + "/sriov_numvfs", "3\n");
  CHECK(next(node, rig).engines->labels().size() == 12);
  CHECK(node.has_event(0x0000000000000004));
  CHECK(node.has_event(0x1000000000000005));
  CHECK(node.has_event(0x0000000000400002));
  CHECK(node.has_event(0x1000300000200003));
  const Round round = next(node, rig);
  CHECK(round.busy("0000:03:00.0/gt1/vcs0/vf3") == 50.0);
  CHECK(round.busy("0000:03:00.0/gt1/vcs0") == 12.5);
}

TEST_CASE("a frequency depends neither on the interval nor on other tools' events") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  SamplerRig rig = node.open();
  for (const double seconds : {1e-6, 1.0, 3600.0}) {
    node.machine.reschedule(gpu);
    CHECK(next(node, rig, seconds).gts(gt0, "actual_frequency") == 1200);
  }
  gpu.gts[0].actual_mhz = 0;
  CHECK(next(node, rig).gts(gt0, "actual_frequency") == 0);

  // An intruder doubles the step between two reads, which is still a possible frequency.
  gpu.gts[0].actual_mhz = 600;
  for (const int intrusion : {1, 2, 3}) {
    node.machine.after_read = [&, reads = 0]() mutable {
      if (++reads == intrusion) node.machine.reschedule(gpu);
    };
    CHECK(next(node, rig).gts(gt0, "actual_frequency") == 600);
  }

  // This one doubles every step.
  gpu.gts[0].actual_mhz = 1900;
  node.machine.after_read = [&] { node.machine.reschedule(gpu); };
  CHECK(next(node, rig).gts(gt0, "actual_frequency") == absent);
  node.machine.after_read = nullptr;
  CHECK(next(node, rig).gts(gt0, "actual_frequency") == 1900);
}

TEST_CASE("a frequency that the GT cannot reach is absent") {
  GpuNode node;
  Gpu& gpu = node.plug(0, GENERATE(media_gpu(), i915_gpu("0000:03:00.0")));
  SamplerRig rig = node.open(GENERATE(Words{}, Words{"source=pmu"}));
  gpu.gts[0] = {.actual_mhz = 8517, .requested_mhz = 8517};  // registers of all ones
  for (int round = 0; round < 2; ++round) {
    const Reading gts = next(node, rig).gts;
    for (const std::string kind : {"actual", "requested", "mean_actual", "mean_requested"}) {
      CHECK(gts(gt0, kind + "_frequency") == absent);
    }
  }
}

TEST_CASE("a highest frequency of 0 is absent, and costs no other") {
  GpuNode node;
  node.root.write(GpuNode::device(node.plug(0, media_gpu())) + "/tile0/gt0/freq0/rp0_freq", "0\n");
  const Reading gts = node.open(GpuNode::by_default).sample();
  CHECK(gts(gt0, "highest_frequency") == absent);
  CHECK(gts(gt0, "actual_frequency") == 1200);
}

TEST_CASE("busy is active over total ticks, at most 100, and absent if total stands still") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  SamplerRig rig = node.open();
  CHECK(next(node, rig).busy(render) == absent);
  const Round round = next(node, rig, 2);
  CHECK(round.engines->labels() == Words{render, "0000:03:00.0/gt0/ccs0", "0000:03:00.0/gt1/vcs0"});
  CHECK(round.busy(render) == 50.0);
  CHECK(round.busy("0000:03:00.0/gt0/ccs0") == 25.0);
  CHECK((*round.engines)(render, "active_ticks") == 28'800'000);
  CHECK((*round.engines)(render, "total_ticks") == 57'600'000);
  CHECK((*round.engines)(render, "busy_time") == absent);
  gpu.engines[0].busy[0] = 1.002;
  CHECK(next(node, rig).busy(render) == 100.0);
  gpu.ticks_stand_still = true;
  CHECK(next(node, rig).busy(render) == absent);
}

TEST_CASE("an xe GT is left to sleep by default, and only then has a C6 residency") {
  GpuNode node;
  node.plug(0, media_gpu());
  const Round held = two_rounds(node).second;
  CHECK(held.gts(gt0, "c6_residency") == absent);
  CHECK(held.gts(gt0, "c6_share") == absent);

  const uint64_t node_opens = node.machine.node_opens;
  SamplerRig rig = node.open(GENERATE(Words{}, Words{"source=sysfs"}));
  CHECK(next(node, rig).gts(gt0, "c6_share") == absent);
  const Round round = next(node, rig, 4);
  CHECK(round.gts(gt0, "c6_residency") == 1250);
  CHECK(round.gts(gt0, "c6_share") == 25.0);
  CHECK(round.gts(gt1, "c6_share") == 75.0);
  CHECK(round.gts(gt1, "actual_frequency") == 650);
  CHECK(round.gts(gt1, "requested_frequency") == 900);
  CHECK(round.gts(gt1, "source") == "sysfs");
  CHECK_FALSE(round.engines);
  CHECK(node.machine.events.empty());
  CHECK(node.machine.node_opens == node_opens);
}

TEST_CASE("C6 residency leaves out resets, false wraps and gaps that could hide a wrap") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu(Shape::no_pmu));
  SamplerRig rig = node.open(GpuNode::by_default);
  next(node, rig, 8);
  double seconds = 1;
  SECTION("a reset") {
    gpu.gts[0].c6_ns = 0;
  }
  SECTION("a reset that the driver took for a wrap") {
    gpu.gts[0].c6_ns += 5497e9;
  }
  SECTION("two hours without a read") {
    seconds = 7200;
  }
  const Round round = next(node, rig, seconds);
  CHECK(round.gts(gt0, "c6_residency") == 2000);
  CHECK(round.gts(gt0, "c6_share") == absent);
  CHECK(next(node, rig).gts(gt0, "c6_residency") == 2250);
}

TEST_CASE("a suspended GPU is not woken, and an awake one's requested frequency is read last") {
  GpuNode node;
  const Gpu& gpu = node.plug(0, media_gpu());
  const std::string gt = GpuNode::device(gpu) + "/tile0/gt0/";
  node.root.write(GpuNode::device(gpu) + "/power/runtime_status", "suspended\n");
  const Fd watch(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (const char* folder : {"freq0", "gtidle"}) {
    REQUIRE(inotify_add_watch(watch.get(), (node.root / (gt + folder)).c_str(), IN_ACCESS) >= 0);
  }
  const auto accesses = [&] {
    std::string events(4096, '\0');
    events.resize(std::max<ssize_t>(0, read(watch.get(), events.data(), events.size())));
    return events;
  };

  SamplerRig rig = node.open({"source=sysfs"});
  const Round asleep = next(node, rig);
  CHECK(asleep.gts(gt0, "suspended") == 1);
  CHECK(asleep.gts(gt0, "actual_frequency") == absent);
  CHECK(accesses().empty());

  node.root.write(GpuNode::device(gpu) + "/power/runtime_status", "active\n");
  CHECK(next(node, rig).gts(gt0, "suspended") == 0);
  const std::string order = accesses();
  REQUIRE_THAT(order, has_text("cur_freq"));
  CHECK(order.find("act_freq") < order.find("cur_freq"));
  CHECK(order.find("idle_residency_ms") < order.find("cur_freq"));
}

TEST_CASE("an idle GPU is left unread for long enough to power down, once a minute") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  const std::string power = GpuNode::device(gpu) + "/power/";
  node.root.write(power + "control", "auto\n");
  node.root.write(power + "autosuspend_delay_ms", "1000\n");
  gpu.gts[0].asleep = gpu.gts[1].asleep = 1;
  std::vector<int> expected;
  SECTION("if it may suspend") {
    expected = {3, 63};
  }
  SECTION("but not if it may not") {
    node.root.write(power + "control", "on\n");
  }
  SECTION("nor while one GT works") {
    gpu.gts[0].asleep = 0.9;
  }
  SamplerRig rig = node.open(GpuNode::by_default);
  std::vector<int> unread;
  for (int second = 1; second < 70; ++second) {
    if (next(node, rig).gts(gt0, "actual_frequency") == absent) unread.push_back(second);
  }
  CHECK(unread == expected);
  CHECK(next(node, rig).gts(gt1, "c6_residency") == 70'000);
}

TEST_CASE("without a PMU, sysfs gives the GTs, and one bad file costs one value") {
  GpuNode node;
  const Gpu& gpu = node.plug(0, two_tile_gpu(Shape::no_pmu));
  const auto [log, round] = two_rounds(node, GpuNode::by_default);
  CHECK(log.empty());
  CHECK(round.gts.labels() == Words{"0000:83:00.0/gt0", far_gt});
  CHECK(round.gts(far_gt, "requested_frequency") == 1100);
  CHECK_THROWS_WITH(node.open({"source=pmu"}), has_text("there is no PMU xe_0000_83_00.0"));

  const std::string file = GpuNode::device(gpu) + "/tile1/gt2/freq0/cur_freq";
  node.root.remove(file);
  node.root.write(file + "/unreadable", "");
  const Reading gts = node.open(GpuNode::by_default).sample();
  CHECK(gts(far_gt, "requested_frequency") == absent);
  CHECK(gts(far_gt, "actual_frequency") == 1017);
}

TEST_CASE("Linux 6.15 gives engines by the PMU and frequencies by sysfs, and refuses GT 2") {
  GpuNode node;
  node.plug(0, two_tile_gpu(Shape::no_frequency)).gts[1].asleep = 0.5;
  const auto [log, round] = two_rounds(node);
  CHECK_THAT(log, has_text("0000:83:00.0: cannot open engine-active-ticks,gt=2"));
  CHECK(round.engines->labels() == Words{"0000:83:00.0/gt0/ccs0"});
  CHECK(round.busy("0000:83:00.0/gt0/ccs0") == 75.0);
  CHECK(round.gts("0000:83:00.0/gt0", "actual_frequency") == 1600);
  CHECK(round.gts("0000:83:00.0/gt0", "c6_share") == absent);
  CHECK(round.gts(far_gt, "c6_share") == 50.0);
}

TEST_CASE("one refused engine costs only its row") {
  GpuNode node;
  node.plug(0, media_gpu()).engines[0].reserved = true;
  const Round round = two_rounds(node).second;
  CHECK(round.engines->labels().size() == 2);
  CHECK(round.busy("0000:03:00.0/gt0/ccs0") == 25.0);
}

TEST_CASE("a missing format file is not taken for a shift of 0") {
  GpuNode node;
  node.root.remove(GpuNode::pmu(node.plug(0, media_gpu())) + "/format/gt");
  CHECK_THROWS_WITH(node.open(), has_text("has no field 'gt'"));
}

TEST_CASE("a failed device query costs only the engines") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  std::string cause;
  SECTION("a forbidden node") {
    node.machine.node_open_error = EACCES;
    cause = "group 'render'";
  }
  SECTION("a wedged GPU") {
    gpu.query_error = ECANCELED;
    cause = "Operation canceled";
  }
  SECTION("a reply that claims more than it holds") {
    gpu.extra_query_count = 1;
    cause = "Protocol error";
  }
  SECTION("a node of another driver, which must not get the query") {
    node.plug(1, {"0000:c1:00.0", "amdgpu", 0, Shape::no_pmu});
    node.root.write("dev/dri/renderD128", "simulated GPU 0000:c1:00.0\n");
    cause = "another driver";
  }
  const auto [log, round] = two_rounds(node);
  CHECK_THAT(log, has_text("renderD128") && has_text(cause));
  CHECK_FALSE(round.engines);
  CHECK(round.gts(gt1, "actual_frequency") == 650);
  CHECK(round.gts(gt1, "source") == "pmu");
}

TEST_CASE("without the hardware or the privilege, one line says which, and the remedy") {
  GpuNode node;
  node.plug(2, {"0000:c1:00.0", "amdgpu", 0, Shape::no_pmu});
  CHECK_THROWS_AS(node.open(), Unavailable);
  CHECK_THROWS_WITH(node.open(), has_text("no Intel GPU") && has_text("load the xe or i915"));

  node.plug(1, {"0000:00:05.0", "xe", 0, Shape::no_pmu});
  CHECK_THROWS_WITH(node.open(GpuNode::by_default), has_text("virtual function"));

  const bool is_xe = GENERATE(true, false);
  node.plug(0, is_xe ? media_gpu() : i915_gpu("0000:03:00.0")).open_error = GENERATE(EACCES, EPERM);
  node.root.write("proc/sys/kernel/perf_event_paranoid", "3\n");
  const Words pmu_only = {"source=pmu", "include=0000:03:*"};
  CHECK_THROWS_AS(node.open(pmu_only), Unavailable);
  CHECK_THROWS_WITH(node.open(pmu_only), has_text("CAP_SYS_ADMIN"));
  if (is_xe) return;
  const auto [log, round] = two_rounds(node, {"exclude=0000:00:05.0"});
  CHECK_THAT(log, has_text("CAP_SYS_ADMIN"));
  CHECK(std::count(log.begin(), log.end(), '\n') == 1);
  CHECK(round.gts(gt0, "source") == "sysfs");
  CHECK(round.gts(gt0, "c6_share") == 50.0);
}

TEST_CASE("a refusal that may pass is tried again after a minute") {
  GpuNode node;
  Gpu& gpu = node.plug(0, i915_gpu("0000:03:00.0"));
  gpu.open_error = GENERATE(EINVAL, ENODEV, EMFILE);
  SamplerRig rig = node.open(GpuNode::by_default);
  gpu.open_error = 0;
  CHECK_FALSE(next(node, rig, 30).engines);
  CHECK(next(node, rig, 31).engines);
}

TEST_CASE("trying again in vain costs no count, even if each sample does it") {
  GpuNode node;
  SECTION("of sleep, where no event opens") {
    node.plug(0, i915_gpu("0000:03:00.0")).open_error = EINVAL;
    SamplerRig rig = node.open(GpuNode::by_default);
    next(node, rig, 100);
    const Round round = next(node, rig, 100);
    CHECK(round.gts(gt0, "c6_residency") == 100'000);
    CHECK(round.gts(gt0, "c6_share") == 50.0);
  }
  SECTION("nor a frequency, where only the engines are lacking") {
    Gpu& gpu = node.plug(0, media_gpu());
    gpu.query_error = ECANCELED;
    SamplerRig rig = node.open();
    const Round round = next(node, rig, 100);
    CHECK(round.gts(gt0, "actual_frequency") == 1200);
    CHECK(node.machine.events.size() == 4);
    gpu.query_error = 0;
    next(node, rig, 100);
    CHECK(next(node, rig, 100).busy(render) == 50.0);
  }
}

TEST_CASE("an unplugged GPU loses its rows, the other goes on, and a rebind keeps the totals") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  Gpu& other = node.plug(1, two_tile_gpu());
  SamplerRig rig = node.open();
  next(node, rig);
  const uint64_t ticks = (*next(node, rig).engines)(render, "active_ticks").u64();

  node.unplug(gpu, GENERATE(Unplug::freeze, Unplug::revoke));
  const Round without = next(node, rig);
  CHECK(without.gts.labels() == Words{"0000:83:00.0/gt0", far_gt});
  CHECK(without.busy(far_engine) == 100.0);
  CHECK(node.machine.events.size() == 8);

  node.unplug(other, Unplug::freeze);
  const Round none = next(node, rig);
  CHECK(none.gts("gpus") == 0);
  CHECK_FALSE(none.engines);

  node.plug(2, media_gpu());
  CHECK(next(node, rig).gts(gt0, "actual_frequency") == 1200);
  const Round back = next(node, rig);
  CHECK(back.busy(render) == 50.0);
  CHECK((*back.engines)(render, "active_ticks") == ticks + 9'600'000);
}

TEST_CASE("frozen counts are never published as 0 MHz") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  SamplerRig rig = node.open();
  next(node, rig);
  SECTION("a rebind between two samples") {
    node.unplug(gpu, GENERATE(Unplug::freeze, Unplug::revoke));
    node.plug(0, media_gpu());
  }
  SECTION("a rebind that shows only in the type") {
    node.machine.unplug(gpu, Unplug::freeze);
    node.plug(0, media_gpu());
  }
  SECTION("a group that was broken up, while sysfs shows nothing") {
    node.machine.unplug(gpu, Unplug::revoke);
    gpu.plugged = true;
  }
  SECTION("events that have stopped running") {
    node.machine.events_run = false;
    node.machine.after_read = [&, reads = 0]() mutable { node.machine.events_run = ++reads >= 4; };
  }
  CHECK(next(node, rig).gts(gt0, "actual_frequency") == 1200);
}

TEST_CASE("an unbind between two reads gives no frequency") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  SamplerRig rig = node.open();
  next(node, rig);
  node.machine.after_read = [&] {
    node.machine.unplug(gpu, Unplug::freeze);
    node.root.remove(GpuNode::pmu(gpu));
  };
  CHECK(next(node, rig).gts.labels().empty());
}

TEST_CASE("a GPU is followed from one driver to the other") {
  GpuNode node;
  Gpu& gpu = node.plug(0, media_gpu());
  SamplerRig rig = node.open();
  next(node, rig);
  node.unplug(gpu, Unplug::freeze);
  node.plug(0, i915_gpu(gpu.address));
  CHECK(next(node, rig).gts(gt0, "driver") == "i915");
  CHECK(next(node, rig).busy("0000:03:00.0/rcs0") == 50.0);
}

TEST_CASE("no event is held on a compute engine that lowering ccs_mode takes away") {
  GpuNode node;
  Gpu model = media_gpu();
  model.engines.push_back({0, 4, 1});
  model.engines.push_back({0, 1, 1});
  Gpu& gpu = node.plug(0, model);
  const std::string setting = GpuNode::device(gpu) + "/tile0/gt0/ccs_mode";
  node.root.write(setting, "2\n");
  CHECK_THAT(two_rounds(node).first, has_text("leaving out gt0/ccs1, whose"));

  SamplerRig rig = node.open();
  next(node, rig);
  sim::xe::Machine::set_ccs_mode(gpu, 1);
  node.root.write(setting, "1\n");
  const Round round = next(node, rig);
  CHECK(node.machine.violations == 0);
  CHECK(round.engines->labels().size() == 4);
  CHECK(round.busy("0000:03:00.0/gt0/ccs0") == 25.0);
  CHECK(round.busy("0000:03:00.0/gt0/bcs1") == 0.0);
}

TEST_CASE("i915's frequencies are integrals over time, and its times are nanoseconds") {
  GpuNode node;
  node.plug(0, i915_gpu("0000:00:02.0"));
  Gpu tiled = i915_gpu("0000:29:00.0");
  tiled.gts.push_back({1, 1, false, 1555, 1600});
  node.plug(1, tiled);
  SamplerRig rig = node.open(GpuNode::by_default);
  const std::string integrated = "0000:00:02.0/gt0";
  const Round first = next(node, rig);
  CHECK(first.gts(integrated, "actual_frequency") == 1300);
  CHECK(first.gts(integrated, "mean_actual_frequency") == absent);
  CHECK(node.has_event(0x1000000000100000));

  const Round round = next(node, rig, 2);
  CHECK(round.gts(integrated, "mean_actual_frequency") == 650.0);
  CHECK(round.gts(integrated, "mean_requested_frequency") == 700.0);
  CHECK(round.gts(integrated, "c6_residency") == 1500);
  CHECK(round.gts(integrated, "c6_share") == 50.0);
  CHECK(round.gts("0000:29:00.0/gt1", "mean_actual_frequency") == 1555.0);
  CHECK(round.engines->labels() ==
        Words{"0000:00:02.0/ccs1", "0000:00:02.0/rcs0", "0000:29:00.0/ccs1", "0000:29:00.0/rcs0"});
  CHECK(round.busy("0000:00:02.0/ccs1") == 12.5);
  CHECK((*round.engines)("0000:00:02.0/rcs0", "busy_time") == 1'500'000'000);
  CHECK(next(node, rig, 0.1).gts("0000:29:00.0/gt1", "mean_actual_frequency") == 1550.0);
  CHECK(node.machine.node_opens == 0);
}

TEST_CASE("the PMU named i915 is the integrated GPU's, at whatever address") {
  GpuNode node;
  const std::string plain = "sys/bus/event_source/devices/i915";
  const auto move = [&](const std::string& from, const std::string& to) {
    std::filesystem::rename(node.root / from, node.root / to);
  };
  const Gpu& discrete = node.plug(0, i915_gpu("0000:00:02.0"));
  move(plain, GpuNode::pmu(discrete));
  Gpu& integrated = node.plug(1, i915_gpu("0000:06:10.0"));
  move(GpuNode::pmu(integrated), plain);
  integrated.engines[0].busy[0] = 0.75;

  const Round round = two_rounds(node, GpuNode::by_default).second;
  CHECK(round.busy("0000:00:02.0/rcs0") == 50.0);
  CHECK(round.busy("0000:06:10.0/rcs0") == 75.0);

  node.plug(2, i915_gpu("0000:03:00.0", Shape::no_pmu));
  CHECK_FALSE(two_rounds(node, {"include=0000:03:00.0"}).second.engines);
}

TEST_CASE("i915 without a PMU is read through sysfs") {
  GpuNode node;
  node.plug(0, i915_gpu("0000:03:00.0", Shape::no_pmu));
  const Round round = two_rounds(node, GpuNode::by_default).second;
  CHECK(round.gts(gt0, "requested_frequency") == 1400);
  CHECK(round.gts(gt0, "highest_frequency") == 1600);
  CHECK(round.gts(gt0, "c6_share") == 50.0);
  CHECK(round.gts(gt0, "mean_actual_frequency") == absent);
}

TEST_CASE("xe allocates and opens nothing in a steady state") {
  GpuNode node;
  node.plug(0, media_gpu());
  node.plug(1, two_tile_gpu(Shape::no_frequency));
  node.plug(2, i915_gpu("0000:00:02.0"));
  SamplerRig rig = node.open({GENERATE("source=auto", "source=pmu", "source=sysfs")});
  const CallCounts cost = rig.steady_cost();
  CHECK(cost.allocations == 0);
  CHECK(cost.opens == 0);
}

TEST_CASE("both simulators work by preloading alone, together, in either order") {
  const Scratch root;
  for (const char* script : {"tests/sim/xe/demo-tree", "tests/sim/gpcd/demo-tree"}) {
    REQUIRE(run({source_path(script), root.path()}).status == 0);
  }
  const Words order = GENERATE(Words{"sim_gpcd", "sim_xe"}, Words{"sim_xe", "sim_gpcd"});
  const auto sample = [&](const std::string& plugin, const std::string& option) {
    const Outcome outcome = run_tessera({"sample", plugin, option, "--root", root.path(), "--count",
                                         "2", "--interval", "20ms", "--format", "json"},
                                        {preload(order)});
    CHECK(outcome.err.empty());
    return parse_json_lines(outcome.out);
  };
  CHECK(sample("gpcd", "chip=gemini").size() == 4);
  const auto samples = sample("xe", "source=pmu");
  REQUIRE(samples.size() == 4);
  CHECK(samples[2]["rows"].size() == 4);
  for (const Json::Value& gt : samples[2]["rows"]) CHECK(gt["actual_frequency"].asInt() >= 400);
  CHECK(samples[3]["rows"].size() == 8);
  for (const Json::Value& engine : samples[3]["rows"]) CHECK(engine["busy"].asDouble() > 0);
}

}  // namespace
}  // namespace tessera::test
