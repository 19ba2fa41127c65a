// What each sampler makes of the forms that its files take.
#include <sys/stat.h>

#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

TEST_CASE("diskstats takes 14 or more fields, and follows devices") {
  const Scratch root;
  root.write("proc/diskstats",
             "   8  0 sda 1 2 3 4 5 6 7 8 9 10 11\n"
             "   8 16 sdb 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15\n"
             " 259  0 nvme0n1 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19\n"
             "   7  0 loop0 1 2 3 4 5 6 7 8 9 10 11\n");
  SamplerRig rig("diskstats", root.path(), {"exclude=loop*"});
  const Reading reading = rig.sample();
  CHECK(reading.labels() == Words{"sda", "sdb", "nvme0n1"});
  CHECK(reading("sda", "queue_time") == 11);
  CHECK(reading("sda", "discards") == absent);
  CHECK(reading("sdb", "discard_time") == 15);
  CHECK(reading("sdb", "flushes") == absent);
  CHECK(reading("nvme0n1", "flush_time") == 17);

  root.write("proc/diskstats", "8 1 sda1 1 2 3 4\n8 32 sdc 21 2 3 4 5 6 7 8 9 10 11\n");
  CHECK(rig.sample().labels() == Words{"sdc"});
  root.write("proc/diskstats", "");
  CHECK(rig.sample().labels().empty());
}

TEST_CASE("diskstats stores raw values, and declares which fields wrap at 32 bits") {
  const Scratch root;
  root.write("proc/diskstats", "8 0 sda 1 2 99999999999 4294967290 5 6 7 8 9 10 11\n");
  SamplerRig rig("diskstats", root.path());
  CHECK(rig.sample()("sda", "read_time") == 4294967290);
  root.write("proc/diskstats", "8 0 sda 1 2 99999999999 6 5 6 7 8 9 10 11\n");
  const Reading reading = rig.sample();
  CHECK(reading("sda", "read_time") == 6);
  CHECK(reading("sda", "read_sectors") == 99999999999);
  for (const Metric& metric : reading.schema().row_metrics) {
    if (metric.name == "hardware") continue;
    CHECK(metric.type == (metric.name.ends_with("_time") ? Type::u32 : Type::u64));
    CHECK(metric.kind == (metric.name == "in_flight" ? Kind::gauge : Kind::counter));
  }
}

TEST_CASE("pressure takes each file and line as optional, and logs no missing one") {
  const Scratch root;
  write_files(root, "proc/pressure",
              {{"cpu", "some avg10=1.25 avg60=2.50 avg300=0.00 total=77"},
               {"io",
                "some avg10=0.00 avg60=0.00 avg300=0.00 total=1\n"
                "full avg10=0.00 avg60=0.00 avg300=9.75 total=2"}});
  const CapturedLog log;
  SamplerRig rig("pressure", root.path());
  const Reading reading = rig.sample();
  CHECK(reading.labels() == Words{"cpu", "io"});
  CHECK(reading("cpu", "some_avg60") == 2.5);
  CHECK(reading("cpu", "some_total") == 77);
  CHECK(reading("cpu", "full_total") == absent);
  CHECK(reading("io", "full_avg300") == 9.75);
  check_steady(rig);

  root.write("proc/pressure/irq", "full avg10=0.00 avg60=0.00 avg300=0.00 total=5\n");
  CHECK(rig.sample()("irq", "full_total") == 5);
  CHECK(log.text().empty());
}

TEST_CASE("numa gives each node's own keys with their units") {
  const Scratch root;
  write_files(root, "sys/devices/system/node",
              {{"online", "2,10"},
               {"node2/numastat", "numa_hit 5\nnuma_miss 6"},
               {"node2/meminfo",
                "\nNode 2 Active:  10 kB\nNode 2 Active(anon):4 kB\nNode 2 HugePages_Free:  3"},
               {"node10/meminfo", "Node 10 Active: 11 kB\nNode 10 Other: 12 kB"}});
  const Reading reading = SamplerRig("numa", root.path()).sample();
  CHECK(reading.labels() == Words{"node2", "node10"});
  CHECK(reading("node2", "numa_miss") == 6);
  CHECK(reading("node2", "Active") == 10);
  CHECK(reading("node2", "Active(anon)") == 4);
  CHECK(reading("node2", "Other") == absent);
  CHECK(reading("node10", "Other") == 12);
  CHECK(reading("node10", "numa_hit") == absent);
  CHECK(metric_of(reading, "Active").unit == "kB");
  CHECK(metric_of(reading, "HugePages_Free").unit.empty());
  CHECK(metric_of(reading, "numa_hit").kind == Kind::counter);
}

TEST_CASE("lustre reads both places, whole names, and lines of any length") {
  const Scratch root;
  root.write("proc/fs/lustre/llite/scratch-ffff01/max_cached_mb", "1\n");
  root.write("sys/kernel/debug/lustre/llite/scratch-ffff01/stats",
             "snapshot_time  1700000000.5 secs.nsecs\n"
             "start_time     1600000000.5 secs.nsecs\n"
             "elapsed_time   100000000.0 secs.nsecs\n"
             "read_bytes     3 samples [bytes] 1 4096 5000 17000000\n"
             "read           3 samples [usecs] 2 90 100 8200\n"
             "ioctl          7 samples [reqs]\n"
             "novelty        2 samples [reqs] 1 2 3\n");
  root.write("proc/fs/lustre/llite/my-home-ffff02/stats",
             "osc_read 1 samples [bytes] 59 59 59\nopen 33 samples [regs]\n");
  const CapturedLog log;
  SamplerRig rig("lustre", root.path());
  const Reading reading = rig.sample();
  CHECK(reading.labels() == Words{"my-home", "scratch"});
  CHECK(reading("scratch", "read_bytes") == 5000);
  CHECK(reading("scratch", "read_bytes_count") == 3);
  CHECK(reading("scratch", "read_time") == 100);
  CHECK(reading("scratch", "ioctl_count") == 7);
  CHECK(reading("scratch", "novelty_sum") == 3);
  CHECK(reading("scratch", "open_count") == absent);
  CHECK(reading("my-home", "osc_read_bytes") == 59);
  CHECK(reading("my-home", "open_count") == 33);
  CHECK(reading("my-home", "open_time") == absent);
  CHECK(log.text().empty());

  root.write("proc/fs/lustre/llite/my-home-ffff03/stats", "open 1 samples [regs]\n");
  CHECK(rig.sample().labels() == Words{"my-home-ffff02", "my-home-ffff03", "scratch"});
  CHECK(SamplerRig("lustre", root.path(), {"exclude=my-home"}).sample().labels() ==
        Words{"scratch"});
}

TEST_CASE("lustre distinguishes a missing mount from a missing permission") {
  const Scratch root;
  SamplerRig rig("lustre", root.path());
  CHECK_THROWS_WITH(rig.sample(), has_text("not mounted"));
  root.write("sys/fs/lustre/llite/scratch-ffff01/uuid", "1\n");
  CHECK_THROWS_WITH(rig.sample(), has_text("a mounted debugfs"));

  root.write("sys/kernel/debug/lustre/llite/scratch-ffff01/stats", "open 1 samples [regs]\n");
  const WithoutPrivilege ordinary;
  REQUIRE(chmod((root / "sys/kernel/debug").c_str(), 0) == 0);
  CHECK_THROWS_AS(rig.sample(), Unavailable);
  CHECK_THROWS_WITH(rig.sample(),
                    has_text("stats: Permission denied; from Lustre 2.12 on, that needs root"));
  REQUIRE(chmod((root / "sys/kernel/debug").c_str(), 0700) == 0);
  CHECK(rig.sample()("scratch", "open_count") == 1);
}

TEST_CASE("the samplers that can block ask for a process of their own") {
  for (const std::string plugin : {"hwmon", "lustre"}) {
    CHECK(Library(build_path("lib/tessera/" + plugin + ".so")).info().flags == TESSERA_ISOLATE);
  }
}

TEST_CASE("edac counts an error once per set: by module, or else by chip-select row") {
  const Scratch root;
  write_files(root, "sys/devices/system/edac/mc",
              {{"mc0/ce_count", "5"},
               {"mc0/ue_noinfo_count", "1"},
               {"mc0/mc_name", "Socket#0 IMC#0"},
               {"mc0/csrow0/ce_count", "5"},
               {"mc0/dimm3/dimm_ce_count", "5"},
               {"mc0/dimm3/dimm_label", "DIMM_A1"},
               {"mc1/dimm0/dimm_label", "old"},
               {"mc1/csrow2/ue_count", "2"},
               {"mc2/rank1/dimm_ce_count", "7"}});
  const auto sets = SamplerRig("edac", root.path()).sample_all();
  CHECK(sets.at("edac")("mc0", "ce_count") == 5);
  CHECK(sets.at("edac")("mc0", "ue_noinfo_count") == 1);
  CHECK(sets.at("edac")("mc0", "name") == "Socket#0 IMC#0");
  const Reading& dimms = sets.at("edac/dimms");
  CHECK(dimms.labels() == Words{"mc0/dimm3", "mc1/csrow2", "mc2/rank1"});
  CHECK(dimms("mc0/dimm3", "label") == "DIMM_A1");
  CHECK(dimms("mc1/csrow2", "ue_count") == 2);
  CHECK(dimms("mc2/rank1", "ce_count") == 7);
}

}  // namespace
}  // namespace tessera::test
