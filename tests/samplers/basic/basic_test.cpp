#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

constexpr const char* netdev_heading =
    "Inter-|   Receive                       |  Transmit\n"
    " face |bytes    packets errs drop fifo  |bytes    packets\n";

std::string interface(const std::string& start) {
  return start + " 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n";
}

TEST_CASE("meminfo gives whole keys, unscaled values and each line's unit") {
  const Scratch root;
  root.write("proc/meminfo",
             "Active:           100 kB\n"
             "Active(anon):      60 kB\n"
             "ShadowCallStack:10373888 kB\n"
             "HugePages_Rsvd:     3\n"
             "VmallocTotal:   18446744073709551615 kB\n");
  const Reading reading = SamplerRig("meminfo", root.path()).sample();
  CHECK(reading("Active") == 100);
  CHECK(reading("Active(anon)") == 60);
  CHECK(reading("ShadowCallStack") == 10373888);
  CHECK(reading("HugePages_Rsvd") == 3);
  CHECK(reading("VmallocTotal") == UINT64_MAX);
  CHECK(reading.schema().metrics[0].unit == "kB");
  CHECK(reading.schema().metrics[3].unit.empty());
}

TEST_CASE("an odd value is absent, and its neighbours stay right") {
  const Scratch root;
  root.write("proc/meminfo",
             "A: -1 kB\nB: 18446744073709551616 kB\nC: 12x kB\nD:\nno key\nE: 5 kB\nE: 6 kB\nF: 7");
  const Reading reading = SamplerRig("meminfo", root.path()).sample();
  for (const char* key : {"A", "B", "C", "D"}) CHECK(reading(key) == absent);
  CHECK(reading("E") == 5);
  CHECK(reading("F") == 7);
}

TEST_CASE("keys that appear, move or go are followed within one epoch") {
  const Scratch root;
  root.write("proc/vmstat", "nr_dirty 1\npgfault 2\n");
  SamplerRig rig("vmstat", root.path());
  const Reading first = rig.sample();

  root.write("proc/vmstat", "pgfault 20\nnr_dirtied 30\nnr_dirty 10\n");
  const Reading second = rig.sample();
  CHECK(second("nr_dirty") == 10);
  CHECK(second("pgfault") == 20);
  CHECK(second("nr_dirtied") == 30);
  CHECK(second.schema().metrics[0].kind == Kind::counter);
  CHECK(second.schema().metrics[1].kind == Kind::counter);
  CHECK(second.schema().metrics[2].kind == Kind::gauge);

  root.replace("proc/vmstat", "pgfault 21\n");
  const Reading third = rig.sample();
  CHECK(third("pgfault") == 21);
  CHECK(third.schema().metrics.size() == 1);
  CHECK(third.sample.seq == 3);
  CHECK(third.sample.set->epoch == first.sample.set->epoch);
}

TEST_CASE("loadavg gives its six values") {
  const Scratch root;
  root.write("proc/loadavg", "0.21 10.37 128.00 3/719 19737\n");
  const Reading reading = SamplerRig("loadavg", root.path()).sample();
  CHECK(reading("load1min") == 0.21);
  CHECK(reading("load5min") == 10.37);
  CHECK(reading("load15min") == 128.0);
  CHECK(reading("runnable") == 3);
  CHECK(reading("scheduling_entities") == 719);
  CHECK(reading("newest_pid") == 19737);
}

TEST_CASE("cpustat follows offline CPUs, and leaves an old kernel's missing columns absent") {
  const Scratch root;
  root.write("proc/stat", "cpu  9 8 7 6 5 4 3\ncpu0 1 2 3 4 5 6 7\ncpu8 11 12 13 14 15 16 17\n");
  SamplerRig rig("cpustat", root.path());
  const Reading before = rig.sample();
  CHECK(before.labels() == Words{"cpu", "cpu0", "cpu8"});
  CHECK(before("cpu8", "softirq") == 17);
  CHECK(before("cpu8", "steal") == absent);
  CHECK(before("softirq_count") == absent);

  root.write("proc/stat", "cpu  9\ncpu0 1\ncpu1 2 0 0 0 0 0 0 0 0 10 99\ncpu8 3\nsoftirq 44 1 2\n");
  const Reading after = rig.sample();
  CHECK(after.labels() == Words{"cpu", "cpu0", "cpu1", "cpu8"});
  CHECK(after("cpu1", "guest_nice") == 10);
  CHECK(after("cpu8", "user") == 3);
  CHECK(after("cpu8", "nice") == absent);
  CHECK(after("softirq_count") == 44);
}

TEST_CASE("cpustat reads past a line of over 64 KiB") {
  const Scratch root;
  std::string interrupts = "intr 777";
  while (interrupts.size() < 200'000) interrupts += " 0";
  root.write("proc/stat", "cpu 1 2 3 4\n" + interrupts + "\nctxt 962052\n");
  const Reading reading = SamplerRig("cpustat", root.path()).sample();
  CHECK(reading("hwintr_count") == 777);
  CHECK(reading("ctxt") == 962052);
}

TEST_CASE("netdev splits at the last colon, and follows interfaces") {
  const Scratch root;
  const std::string start = netdev_heading + interface("  eth0:68210035552");
  root.write("proc/net/dev", start + interface("team0:1: 5"));
  SamplerRig rig("netdev", root.path());
  const Reading before = rig.sample();
  CHECK(before("eth0", "rx_bytes") == 68210035552);
  CHECK(before("eth0", "tx_bytes") == 9);
  CHECK(before("team0:1", "tx_compressed") == 16);

  // The kernel can list an interface twice when the list changes between two pages.
  root.write("proc/net/dev", start + interface("ib0: 7") + interface("eth0: 8"));
  const Reading after = rig.sample();
  CHECK(after.labels() == Words{"eth0", "ib0"});
  CHECK(after("eth0", "rx_bytes") == 68210035552);
  CHECK(after("ib0", "rx_bytes") == 7);
}

TEST_CASE("netdev includes and excludes by pattern") {
  const Scratch root;
  root.write("proc/net/dev", netdev_heading + interface("lo: 1") + interface("eth0: 1") +
                                 interface("eth1: 1") + interface("ib0: 1"));
  const auto labels = [&](const Words& options) {
    return SamplerRig("netdev", root.path(), options).sample().labels();
  };
  CHECK(labels({"include=eth*,ib0", "exclude=eth1"}) == Words{"eth0", "ib0"});
  CHECK(labels({"exclude=eth[0,1]"}) == Words{"lo", "ib0"});
  CHECK(labels({"include=hsn*"}).empty());
}

TEST_CASE("a missing or empty file gives an error and no sample") {
  const auto [plugin, file] =
      GENERATE(table<std::string, std::string>({{"meminfo", "proc/meminfo"},
                                                {"vmstat", "proc/vmstat"},
                                                {"loadavg", "proc/loadavg"},
                                                {"cpustat", "proc/stat"},
                                                {"netdev", "proc/net/dev"}}));
  const Scratch root;
  SamplerRig rig(plugin, root.path());
  CHECK_THROWS_AS(rig.sample(), Unavailable);
  root.write(file, "");
  CHECK_THROWS_WITH(rig.sample(), has_text(root / file));
  root.write(file, slurp("/" + file));
  CHECK(rig.sample().sample.seq == 1);
}

TEST_CASE("a steady round on this kernel allocates and opens nothing") {
  const std::string plugin = GENERATE("meminfo", "vmstat", "loadavg", "cpustat", "netdev");
  CAPTURE(plugin);
  SamplerRig rig(plugin, "/");
  const CallCounts before = call_counts();
  rig.instance().sample();
  // The counter does see the plugin's calls. In its first round, netdev also reads sysfs.
  const auto opens = call_counts().opens - before.opens;
  CHECK((plugin == "netdev" ? opens >= 1 : opens == 1));
  CHECK(call_counts().allocations > before.allocations);

  const CallCounts cost = rig.steady_cost();
  CHECK(cost.allocations == 0);
  CHECK(cost.opens == 0);
}

TEST_CASE("vmstat reads this kernel's file to its end") {
  const std::string content = slurp("/proc/vmstat");
  const auto lines = static_cast<size_t>(std::count(content.begin(), content.end(), '\n'));
  CHECK(SamplerRig("vmstat", "/").sample().schema().metrics.size() == lines);
}

}  // namespace
}  // namespace tessera::test
