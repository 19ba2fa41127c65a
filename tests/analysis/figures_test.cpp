// tessera query figures, for native and LDMS schemas.
#include "analysis/overlap.hpp"
#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/stores/rig/store_rig.hpp"

namespace tessera::test {
namespace {

constexpr Nanos start = 1'766'664'000s;

Schema table_of(const std::string& name, const Words& counters) {
  Schema schema{name, {}, "row"};
  for (const std::string& metric : counters)
    schema.row_metrics.push_back(counter(metric, name == "cpustat" ? "jiffies" : "", ""));
  return schema;
}

/// As LDMS gives them: nothing says that they are counters.
Schema pulled(const std::string& name, const Words& metrics) {
  Schema schema{name};
  for (const std::string& metric : metrics) schema.metrics.push_back(gauge(metric, "", ""));
  return schema;
}

struct Site {
  /// Samples for 10 s of a set whose values grow by these amounts each second.
  void grow(const Schema& schema, const std::vector<uint64_t>& rates, const Words& labels = {}) {
    for (uint64_t seq = 1; seq <= 10; ++seq) {
      Words values;
      for (const uint64_t rate : rates) values.push_back(std::to_string(rate * seq));
      write(schema, values, labels, seq);
    }
  }
  void hold(const Schema& schema, const Words& values, const Words& labels = {}) {
    for (uint64_t seq = 1; seq <= 10; ++seq) write(schema, values, labels, seq);
  }
  void write(const Schema& schema, const Words& values, const Words& labels, uint64_t seq,
             Nanos interval = 1s, const std::string& node = "n1") {
    store.write(
        {schema, values, labels, seq, start + static_cast<int64_t>(seq) * interval + 200us, node});
  }

  std::vector<Json::Value> query(Words words = {}) {
    store->commit("c");
    words.insert(words.begin(),
                 {"query", "figures", "--store", scratch / "db", "--format", "json"});
    const Outcome outcome = run_tessera(words);
    CAPTURE(outcome.err);
    REQUIRE(outcome.status == 0);
    return parse_json_lines(outcome.out);
  }
  /// Each of its values, with "-" for none.
  std::string series(const std::string& figure, const Words& words = {}) {
    Words values;
    for (const Json::Value& sample : query(words)) {
      const Json::Value& value = sample["values"][figure];
      values.push_back(value.isNull() ? "-" : fmt::format("{:.6g}", value.asDouble()));
    }
    return join(values, " ");
  }
  std::string last(const std::string& figure) { return series(figure, {"--last", "1"}); }

  Scratch scratch;
  StoreRig store{"sqlite", {"path=" + scratch / "db"}};
};

const Schema netdev = table_of("netdev", {"rx_bytes", "tx_bytes"});
const Schema rapl = table_of("rapl", {"energy"});
const Schema nvml{
    "nvml", {}, "gpu", {gauge("gpu_utilization", "percent", ""), gauge("power", "microwatts", "")}};
const Schema meminfo{"meminfo", {gauge("MemTotal", "kB", ""), gauge("MemAvailable", "kB", "")}};

TEST_CASE_METHOD(Site, "the figures are a schema without rows, with a sample for each interval") {
  grow(table_of("infiniband", {"port_xmit_data", "port_rcv_data"}), {10, 20, 1, 2},
       {"mlx5_0/1", "mlx5_1/1"});
  grow(table_of("diskstats", {"read_sectors", "write_sectors"}), {2, 8, 2, 8, 2, 8, 5, 0},
       {"sda", "sda1", "dm-0", "loop0"});
  grow(table_of("lustre", {"read_bytes", "write_bytes"}), {100, 200, 1, 2}, {"home", "scratch"});
  hold(nvml, {"90", "300000000", "10", "50000000"}, {"gpu0", "gpu1"});
  hold(meminfo, {"1000", "400"});
  const std::vector<Json::Value> samples = query();
  REQUIRE(samples.size() == 10);
  CHECK(samples[0]["values"]["disk"].isNull());
  const Json::Value& sample = samples[4];
  CHECK(sample["schema"] == "figures");
  CHECK(sample["producer"] == "n1");
  CHECK(sample["time_ns"].asInt64() == (start + 5s).count());
  CHECK(sample["rows"].empty());
  const Json::Value& values = sample["values"];
  CHECK(values["fabric"].asDouble() == Approx(4 * 33));
  CHECK(values["disk"].asDouble() == Approx(512 * 10));
  CHECK(values["filesystem"].asDouble() == Approx(303));
  CHECK(values["gpu_busy"].asDouble() == Approx(50));
  CHECK(values["power"].asDouble() == Approx(350));
  CHECK(values["memory_used"].asDouble() == 600 * 1024);
  for (const char* absent : {"cpu_busy", "network"})
    CHECK((values.isMember(absent) && values[absent].isNull()));
}

TEST_CASE_METHOD(Site, "LDMS's schemas give the same figures") {
  grow(pulled("procdiskstats",
              {"sect_read#sda", "sect_written#sda", "sect_read#sda1", "sect_written#sda1"}),
       {2, 8, 2, 8});
  grow(pulled("procnetdev", {"rx_bytes#eth0", "tx_bytes#eth0", "rx_bytes#lo", "tx_bytes#lo"}),
       {7, 3, 50, 50});
  grow(pulled("sysclassib", {"ib.port_xmit_data#mlx4_0.1", "ib.port_rcv_data#mlx4_0.1"}), {1, 2});
  grow(pulled("lustre_client", {"read_bytes.sum", "write_bytes.sum"}), {30, 40});
  Schema procstat{"procstat_x86"};
  for (const std::string name : {"user", "sys", "idle"}) {
    procstat.metrics.push_back(counter("per_core_" + name, "jiffies", ""));
    procstat.metrics.back().length = 2;
  }
  grow(procstat, {40, 0, 10, 0, 50, 100});
  CHECK(last("disk") == "5120");
  CHECK(last("network") == "10");
  CHECK(last("fabric") == "12");
  CHECK(last("filesystem") == "70");
  CHECK(last("cpu_busy") == "25");
}

TEST_CASE_METHOD(Site, "traffic with NFS servers adds to Lustre's") {
  grow(table_of("lustre", {"read_bytes", "write_bytes"}), {100, 200}, {"scratch"});
  grow(table_of("nfs", {"read_bytes", "server_read_bytes", "server_write_bytes"}),
       {9000, 10, 20, 9000, 1, 2}, {"/home", "/apps"});
  CHECK(last("filesystem") == "333");
}

TEST_CASE_METHOD(Site, "a node without NFS mounts keeps its figure for Lustre") {
  grow(table_of("lustre", {"read_bytes", "write_bytes"}), {100, 200}, {"scratch"});
  grow(table_of("nfs", {"server_read_bytes", "server_write_bytes"}), {});
  CHECK(last("filesystem") == "300");
}

TEST_CASE_METHOD(Site, "traffic through a VLAN on a bond on two ports counts once") {
  grow(netdev, {100, 0, 100, 0, 60, 0, 40, 0, 999, 999},
       {"bond0.100", "bond0", "eth0", "eth1", "lo"});
  CHECK(last("network") == "100");
}

TEST_CASE("overlap goes by the kernel's naming, and gives no figure where that cannot tell") {
  const auto sum = [](auto overlap_of, const std::map<std::string, double>& rows) {
    analysis::Parts parts;
    for (const auto& [name, value] : rows) parts.push_back({name, value, overlap_of(name)});
    return analysis::sum_of(parts);
  };
  const auto network = [&](const std::map<std::string, double>& rows) {
    return sum(analysis::overlap_of_interface, rows);
  };
  const auto disk = [&](const std::map<std::string, double>& rows) {
    return sum(analysis::overlap_of_disk, rows);
  };
  CHECK(network({{"bond0", 9}, {"bond0.7", 5}}) == 9);
  CHECK(network({{"bond0.7", 5}, {"bond0.8", 4}}) == 9);
  CHECK(network({{"ens1f0.7", 5}, {"eth1", 1}}) == 6);
  CHECK(network({{"ib0", 1}, {"ib0.8001", 2}, {"docker0", 50}, {"veth12ab", 50}}) == 3);
  CHECK(network({{"eth0", 1}, {"uplink", 0}}) == 1);
  CHECK(network({{"uplink", 7}, {"lo", 3}}) == 7);
  CHECK(network({{"eth0", 1}, {"uplink", 1}}) == std::nullopt);
  CHECK(network({{"bond0", 1}, {"ib0", 1}}) == std::nullopt);
  CHECK(network({{"bond0", 1}, {"br0", 1}}) == std::nullopt);
  CHECK(network({{"lo", 1}}) == std::nullopt);
  CHECK(disk({{"nvme0n1", 4}, {"nvme0n1p2", 4}, {"nvme0n10", 1}, {"md0", 4}, {"md0p1", 4}}) == 5);
  CHECK(disk({{"sda1", 1}, {"sda2", 2}, {"sdaa", 4}}) == 7);
  CHECK(disk({{"nvme0n1", 4}, {"nvme0c1n1", 4}}) == 4);
  CHECK(disk({{"dm-0", 1}, {"dm-1", 1}}) == std::nullopt);
}

TEST_CASE_METHOD(Site, "what a sampler says of its rows' hardware overrules their names") {
  Schema told = netdev;
  told.row_metrics.push_back(text("hardware", 64, ""));
  for (uint64_t seq = 1; seq <= 10; ++seq) {
    const std::string ten = std::to_string(10 * seq);
    write(told, {ten, "0", "port", ten, "0", "port", ten, "0", "left,out", ten, "0", "none"},
          {"port", "eth0", "uplink", "eth9"}, seq);
  }
  CHECK(last("network") == "20");
}

TEST_CASE_METHOD(Site, "power is a node's meter, or else its packages, memory and GPUs") {
  grow(rapl, {61'000'000, 50'000'000, 20'000'000, 61'000'000, 20'000'000},
       {"package-0", "package-0/core", "package-0/dram", "package-1", "package-1/dram"});
  CHECK(last("power") == "162");
  hold(nvml, {"0", "300000000"}, {"gpu0"});
  // The GPU alone is not the node's power, while the packages have no rate yet.
  CHECK(series("power", {"--limit", "3"}) == "- 462 462");
  hold({"hwmon", {}, "sensor", {gauge("power", "microwatts", "")}}, {"640000000"},
       {"power_meter@ACPI000D:00/power1_average"});
  CHECK(last("power") == "640");
}

TEST_CASE_METHOD(Site, "an AMD GPU counts once beside hwmon, and a BMC is the node's meter") {
  const Metric power = gauge("power", "microwatts", "");
  hold({"amdgpu", {}, "gpu", {gauge("gpu_utilization", "percent", ""), power}},
       {"90", "300000000", "10", "-"}, {"0000:c1:00.0", "0000:c6:00.0"});
  hold({"hwmon", {}, "sensor", {power}}, {"300000000", "50000000"},
       {"amdgpu@0000:c1:00.0/power1_average", "amdgpu@0000:03:00.0/power1"});
  grow(table_of("slingshot", {"rx_bytes", "tx_bytes"}), {10, 20, 1, 2}, {"cxi0", "cxi1"});
  CHECK(last("gpu_busy") == "50");
  CHECK(last("fabric") == "33");
  CHECK(last("power") == "350");
  hold({"ipmi", {power}}, {"900000000"});
  CHECK(last("power") == "900");
}

TEST_CASE_METHOD(Site, "an MI300A's socket counts once, and without it the power is unknown") {
  const Metric power = gauge("power", "microwatts", "");
  const Schema amdgpu{"amdgpu", {}, "gpu", {power, gauge("includes_cpu", "", "")}};
  const Words apus = {"0000:01:00.0", "0001:01:00.0"};
  grow(rapl, {90'000'000, 60'000'000, 95'000'000}, {"package-0", "package-0/core", "package-1"});
  hold({"hwmon", {}, "sensor", {power}}, {"400000000"}, {"amdgpu@0000:01:00.0/power1"});
  for (uint64_t seq = 1; seq <= 10; ++seq)
    write(amdgpu, {"400000000", "1", seq > 3 ? "-" : "450000000", "1"}, apus, seq);
  CHECK(series("power") == "850 850 850");
}

TEST_CASE_METHOD(Site, "hwmon's AMD GPUs and RAPL's packages are added only if they are apart") {
  const Metric power = gauge("power", "microwatts", "");
  const Schema hwmon{"hwmon", {}, "sensor", {power, gauge("includes_cpu", "", "")}};
  const Schema released{"hwmon", {}, "sensor", {power}};
  const Words gpus = {"amdgpu@0000:01:00.0/power1", "amdgpu@0001:01:00.0/power1"};
  const auto add_packages = [&] {
    grow(rapl, {90'000'000, 95'000'000}, {"package-0", "package-1"});
  };
  SECTION("MI300As, of which one stops answering") {
    add_packages();
    for (uint64_t seq = 1; seq <= 10; ++seq)
      write(hwmon, {"400000000", "1", seq > 3 ? "-" : "450000000", "1"}, gpus, seq);
    CHECK(series("power") == "850 850 850");
  }
  SECTION("cards") {
    add_packages();
    hold(hwmon, {"400000000", "0", "450000000", "0"}, gpus);
    CHECK(last("power") == "1035");
  }
  SECTION("samples of 0.1.0, which do not tell") {
    hold(released, {"400000000", "450000000"}, gpus);
    CHECK(last("power") == "850");
    add_packages();
    CHECK(series("power").empty());
    // Another GPU that is a card says nothing of these.
    hold({"amdgpu", {}, "gpu", {power}}, {"300000000"}, {"0000:03:00.0"});
    CHECK(series("power").empty());
  }
}

TEST_CASE_METHOD(Site, "a zone whose energy is unknown leaves no partial sum") {
  for (uint64_t seq = 1; seq <= 8; ++seq) {
    const std::string energy = std::to_string(seq * 50'000'000);
    write(rapl, {energy, seq == 4 ? "-" : energy}, {"package-0", "package-1"}, seq);
  }
  CHECK(series("power") == "100 100 100 100 100");
}

TEST_CASE_METHOD(Site, "a CPU that goes offline does not make its node look busy") {
  const Schema cpustat = table_of("cpustat", {"user", "system", "idle"});
  for (uint64_t seq = 1; seq <= 8; ++seq) {
    const uint64_t online = seq < 5 ? 4 : 3;
    const uint64_t idle = 20'000'000 + 98 * seq;
    Words labels = {"cpu"};
    Words values = {std::to_string(8 * seq), "0",
                    std::to_string(4 * idle - (seq < 5 ? 0 : 50'000))};
    for (uint64_t cpu = 0; cpu < online; ++cpu) {
      labels.push_back("cpu" + std::to_string(cpu));
      values.insert(values.end(), {std::to_string(2 * seq), "0", std::to_string(idle)});
    }
    write(cpustat, values, labels, seq);
  }
  CHECK(series("cpu_busy") == "2 2 2 2 2 2 2");
}

TEST_CASE_METHOD(Site, "figures have no gap over a long period, and follow the query's flags") {
  constexpr uint64_t count = 3000;
  for (uint64_t seq = 1; seq <= count; ++seq) {
    for (const char* node : {"n1", "n2"}) {
      write(netdev, {std::to_string(seq * 70), "0"}, {"eth0"}, seq, 10s, node);
      if (seq % 6 == 0) write(meminfo, {"1000", seq == 600 ? "1" : "900"}, {}, seq / 6, 1min, node);
    }
  }
  const std::vector<Json::Value> all = query({"--node", "n2"});
  REQUIRE(all.size() == count - 1);
  size_t odd = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const auto seq = static_cast<int64_t>(i + 2);
    odd += all[i]["time_ns"].asInt64() != (start + seq * 10s).count() ||
                   all[i]["values"]["network"] != 7 ||
                   all[i]["values"]["memory_used"].isNull() == (seq % 6 == 0)
               ? 1
               : 0;
  }
  CHECK(odd == 0);
  CHECK(query({"--node", "n2", "--last", "2999"}) == all);
  // The first rate of a period comes from the sample before it.
  CHECK(series("network", {"--since", "1766665000", "--limit", "2"}) == "7 7");
  const Words day = {"--node", "n1", "--every", "1d", "--metric", "memory*", "--stat"};
  for (const auto& [statistic, expected] :
       {std::pair("max", "1.02298e+06"), std::pair("min", "102400")}) {
    Words words = day;
    words.emplace_back(statistic);
    CHECK(series("memory_used", words) == expected);
  }
  CHECK_THAT(run_tessera({"query", "figures", "--store", scratch / "db", "--metric", "powr"}).err,
             has_text("did you mean 'power'"));
}

TEST_CASE_METHOD(Site, "a node that samples less often than the others has each of its rates") {
  for (uint64_t seq = 1; seq <= 1800; ++seq) {
    write(netdev, {std::to_string(seq * 70), "0"}, {"eth0"}, seq, 10s, "n1");
    if (seq <= 12) write(netdev, {std::to_string(seq * 3000), "0"}, {"eth0"}, seq, 25min, "slow");
  }
  const auto count_of_slow = [&](const Words& words) {
    return std::ranges::count_if(query(words), [](const Json::Value& sample) {
      return sample["producer"] == "slow" && sample["values"]["network"] == 2;
    });
  };
  CHECK(count_of_slow({}) == 11);
  CHECK(count_of_slow({"--last", "5000"}) == 11);
}

TEST_CASE_METHOD(Site, "a period that is shorter than a source's interval still has its part") {
  const bool has_quick_node = GENERATE(false, true);
  for (uint64_t seq = 1; seq <= 600; ++seq) {
    write(rapl, {std::to_string(seq * 1'000'000'000)}, {"package-0"}, seq, 10s);
    if (seq <= 4) write(nvml, {"0", "300000000"}, {"gpu0"}, seq, 25min);
    if (has_quick_node) write(nvml, {"0", "300000000"}, {"gpu0"}, seq, 10s, "quick");
  }
  const auto whole_powers = [&](Nanos since, Nanos until) {
    const auto samples = query({"--since", std::to_string((start + since) / 1s), "--until",
                                std::to_string((start + until) / 1s)});
    return std::ranges::count_if(samples, [](const Json::Value& sample) {
      return sample["producer"] == "n1" && sample["values"]["power"] == 400;
    });
  };
  CHECK(whole_powers(90min, 90min + 30s) == 3);
  CHECK(whole_powers(73min, 93min) == 120);
}

TEST_CASE_METHOD(Site, "figures skip the empty years between nodes with wrong clocks") {
  for (uint64_t seq = 1; seq <= 5; ++seq) {
    const Nanos offset = static_cast<int64_t>(seq) * 1s;
    for (const auto& [node, time] : {std::pair<std::string, Nanos>("old", 0s),
                                     {"n1", start},
                                     {"ahead", wall_now() / 1s * 1s + 365 * 24h}}) {
      store.write({meminfo, {"1000", "0"}, {}, seq, time + offset, node});
    }
  }
  CHECK(query().size() == 15);
  CHECK(query({"--last", "1"}).at(0)["producer"] == "n1");
}

TEST_CASE_METHOD(Site, "a CPU that is never idle is not over 100% busy") {
  uint64_t user = 0;
  for (uint64_t seq = 1; seq <= 200; ++seq)
    write(table_of("cpustat", {"user", "system", "idle"}), {std::to_string(user += seq), "0", "5"},
          {"cpu0"}, seq, 3s);
  const std::vector<Json::Value> samples = query();
  REQUIRE(samples.size() >= 199);
  double most = 0;
  for (const Json::Value& sample : samples)
    most = std::max(most, sample["values"]["cpu_busy"].asDouble());
  CHECK(most == 100);
}

TEST_CASE("a live node's figures come from its store") {
  const Scratch site;
  Daemon node(site, "node");
  node.sampler("cpustat", R"("plugin": "cpustat", "interval": "200ms")").store("sqlite");
  REQUIRE(node.start().takes_samples("cpustat", 10));
  node.stop();
  const Outcome outcome = run_tessera(
      {"query", "figures", "--store", node.database(), "--format", "json", "--every", "1s"});
  const std::vector<Json::Value> samples = parse_json_lines(outcome.out);
  REQUIRE(!samples.empty());
  for (const Json::Value& sample : samples) {
    CHECK(sample["time_ns"].asInt64() % 1'000'000'000 == 0);
    CHECK(sample["values"]["cpu_busy"].isNumeric());
    CHECK(sample["values"]["cpu_busy"].asDouble() == Approx(50).margin(50));
  }
}

}  // namespace
}  // namespace tessera::test
