// The main job: from a node's files to a collector's stores.
#include <filesystem>

#include "tests/e2e/site/checks.hpp"
#include "tests/support/call_counter.hpp"

namespace tessera::test {
namespace {

void add_basic_samplers(Daemon& node, const std::string& interval) {
  for (const std::string plugin : {"meminfo", "vmstat", "loadavg", "cpustat", "netdev"}) {
    node.sampler(plugin, option("plugin", plugin) + option("interval", interval));
  }
}

/// The first sample's line for a row, without the columns that differ from run to run.
Line first_line(std::vector<Line> lines, const std::string& row = "") {
  for (Line& line : lines) {
    if (line["seq"] != "1" || (!row.empty() && line["row_label"] != row)) continue;
    CHECK(line["epoch"].size() == 16);
    CHECK(wall_now() - Nanos(std::stoll(line["time_ns"])) < 2min);
    for (const char* column : {"epoch", "seq", "time_ns"}) line.erase(column);
    return line;
  }
  return {};
}

Line merged(Line line, const Line& more) {
  line.insert(more.begin(), more.end());
  return line;
}

TEST_CASE("a fixture tree's values arrive exactly, in SQLite and in CSV") {
  const Scratch site;
  site.write("root/proc/meminfo", "MemTotal: 18446744073709551615 kB\nActive(anon): 7 kB\n");
  site.write("root/proc/vmstat", "nr_dirty 0\npgfault 9007199254740993\n");
  site.write("root/proc/loadavg", "0.10 2.25 30.00 4/500 6789\n");
  site.write("root/proc/stat",
             "cpu 1 2 3 4\ncpu7 11 12 13 14 15 16 17 18 19 20\nintr 5 1\nctxt 6\n");
  site.write("root/proc/net/dev",
             "Inter-|\n face |\n ib0:1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
  Daemon collector(site, "collector");
  collector.listen().store("sqlite").store("csv").start();
  Daemon node(site, "nid42");
  node.config["root"] = site / "root";
  add_basic_samplers(node, "50ms");
  node.forward({collector.address()}).start();
  for (const char* set : {"meminfo", "vmstat", "loadavg", "cpustat", "netdev"}) {
    REQUIRE(collector.takes_samples(set, 1));
  }
  CHECK(collector.tessera({"status"}).status == 0);
  CHECK(node.tessera({"status"}).status == 0);
  node.stop();
  collector.stop();

  const bool in_sql = GENERATE(true, false);
  CAPTURE(in_sql);
  const std::string none = in_sql ? "NULL" : "";
  const auto stored = [&](const std::string& schema, const std::string& row = "") {
    if (!in_sql) return first_line(csv_lines(collector.csv_folder(), schema), row);
    const Line own = first_line(sql(collector.database(), "SELECT * FROM " + schema));
    return merged(own,
                  first_line(sql(collector.database(), "SELECT * FROM " + schema + "__rows"), row));
  };
  const auto wanted = [&](const std::string& set, const Line& values) {
    Line fixed = {{"producer", "nid42"}, {"set_name", set}, {"job_id", none}};
    fixed.insert({{"component_id", none}, {"app_id", none}});
    return merged(fixed, values);
  };
  CHECK(stored("meminfo") ==
        wanted("meminfo",
               {{"MemTotal", in_sql ? "-1" : "18446744073709551615"}, {"Active(anon)", "7"}}));
  CHECK(stored("vmstat") == wanted("vmstat", {{"nr_dirty", "0"}, {"pgfault", "9007199254740993"}}));
  CHECK(stored("loadavg") == wanted("loadavg", {{"load1min", "0.1"},
                                                {"load5min", "2.25"},
                                                {"load15min", in_sql ? "30.0" : "30"},
                                                {"runnable", "4"},
                                                {"scheduling_entities", "500"},
                                                {"newest_pid", "6789"}}));
  Line cpu = {{"row_label", "cpu7"}, {"ctxt", "6"}, {"hwintr_count", "5"}};
  for (const char* name :
       {"btime", "processes", "procs_running", "procs_blocked", "softirq_count"}) {
    cpu[name] = none;
  }
  int next = 11;
  for (const char* name : {"user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal",
                           "guest", "guest_nice"}) {
    cpu[name] = std::to_string(next++);
  }
  CHECK(stored("cpustat", "cpu7") == wanted("cpustat", cpu));
  CHECK(stored("cpustat", "cpu")["idle"] == "4");
  CHECK(stored("cpustat", "cpu")["iowait"] == none);
  Line interface = {{"row_label", "ib0"}, {"hardware", none}};
  next = 1;
  for (const char* name : {"rx_bytes", "rx_packets", "rx_errs", "rx_drop", "rx_fifo", "rx_frame",
                           "rx_compressed", "rx_multicast", "tx_bytes", "tx_packets", "tx_errs",
                           "tx_drop", "tx_fifo", "tx_colls", "tx_carrier", "tx_compressed"}) {
    interface[name] = std::to_string(next++);
  }
  CHECK(stored("netdev", "ib0") == wanted("netdev", interface));

  const Outcome query =
      run_tessera({"query", "meminfo", "--store", collector.database(), "--format", "json"});
  CHECK(parse_json_lines(query.out).at(0)["values"]["MemTotal"].asUInt64() == UINT64_MAX);
}

TEST_CASE("nodes with different meminfo keys share one table, with NULL for what each lacks") {
  const Scratch site;
  site.write("a/root/proc/meminfo", "MemTotal: 1 kB\nCmaFree: 2 kB\n");
  site.write("b/root/proc/meminfo", "HighFree: 3 kB\nMemTotal: 4 kB\n");
  Daemon collector(site, "collector");
  collector.listen().store("sqlite").start();
  for (const std::string name : {"a", "b"}) {
    Daemon node(site, name);
    node.config["root"] = node.path("root");
    node.sampler("mem", R"("plugin": "meminfo", "interval": "50ms")")
        .forward({collector.address()})
        .start();
    REQUIRE(node.takes_samples("mem", 1));
    node.stop();
  }
  collector.stop();
  CHECK(sql(collector.database(),
            "SELECT DISTINCT producer, MemTotal, CmaFree, HighFree FROM meminfo ORDER BY 1") ==
        std::vector<Line>{
            {{"producer", "a"}, {"MemTotal", "1"}, {"CmaFree", "2"}, {"HighFree", "NULL"}},
            {{"producer", "b"}, {"MemTotal", "4"}, {"CmaFree", "NULL"}, {"HighFree", "3"}}});
}

TEST_CASE("a key, a CPU and an interface that appear are stored without a restart or a gap") {
  const Scratch site;
  site.write("root/proc/meminfo", "MemTotal: 1 kB\n");
  site.write("root/proc/stat", "cpu 1\ncpu0 1\n");
  site.write("root/proc/net/dev", "lo: 1\n");
  Daemon node(site, "node");
  node.config["root"] = site / "root";
  add_basic_samplers(node, "20ms");
  node.store("sqlite").start();
  for (const char* set : {"meminfo", "cpustat", "netdev"}) REQUIRE(node.takes_samples(set, 2));

  site.replace("root/proc/meminfo", "Zswap: 5 kB\nMemTotal: 1 kB\n");
  site.replace("root/proc/stat", "cpu 1\ncpu0 1\ncpu9 6\n");
  site.replace("root/proc/net/dev", "hsn0: 7\nlo: 1\n");
  REQUIRE(node.takes_samples("netdev", 3));
  CHECK(reaches_state(node, "samplers", "vmstat", "unavailable"));
  node.stop();

  const auto one = [&](const std::string& query) {
    return sql(node.database(), query).at(0).begin()->second;
  };
  CHECK(one("SELECT max(Zswap) FROM meminfo") == "5");
  CHECK(one("SELECT max(user) FROM cpustat__rows WHERE row_label = 'cpu9'") == "6");
  CHECK(one("SELECT max(rx_bytes) FROM netdev__rows WHERE row_label = 'hsn0'") == "7");
  for (const std::string table : {"meminfo", "cpustat", "netdev"}) {
    CHECK(one("SELECT count(*) = max(seq) AND count(DISTINCT epoch) = 1 FROM " + table) == "1");
  }
  CHECK(count_of(node.log(), "vmstat: unavailable") == 1);
}

TEST_CASE("samples fall on the wall clock's multiples of the interval, plus the offset") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("slow", "200ms", "", option("offset", "50ms"))
      .trial("fast", "1ms")
      .store("csv")
      .start();
  REQUIRE(node.takes_samples("slow", 11));
  node.stop();

  std::map<std::string, std::vector<Nanos>> times;
  for (Line& line : csv_lines(node.csv_folder(), "trial")) {
    times[line["set_name"]].emplace_back(std::stoll(line["time_ns"]));
  }
  Nanos least_late = 1h;
  for (const Nanos time : times["slow"]) least_late = std::min(least_late, (time - 50ms) % 200ms);
  CHECK(least_late < 5ms);
  CHECK(times["fast"].size() > 20 * times["slow"].size());
  CHECK(static_cast<int64_t>(times["fast"].size()) <=
        (times["fast"].back() - times["fast"].front()) / 1ms + 2);
  require_whole(trial_in_csv(node), 2, 200);
}

TEST_CASE("while one job runs, every sample carries its id, also from another host") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("namer", "1s", option("job", site / "job"));
  node.sampler("load", R"("plugin": "loadavg", "interval": "50ms", "isolate": true)").start();
  REQUIRE(node.takes_samples("load", 1));
  CHECK(node.latest("load")["job_id"].isNull());
  site.write("job", "");
  CHECK(eventually([&] { return node.latest("load")["job_id"] == "42"; }));
  CHECK(eventually([&] { return node.latest("namer")["job_id"] == "42"; }));
  pause_sampler(node, "namer");
  // The first may have begun before the pause.
  REQUIRE(node.takes_samples("load", 2));
  CHECK(node.latest("load")["job_id"].isNull());
}

TEST_CASE("a job file names no job while the cgroups show several") {
  const Scratch site;
  Daemon node(site, "node");
  node.config["root"] = site / "root";
  const std::string scope = "root/sys/fs/cgroup/system.slice/slurmstepd.scope/";
  const auto start_job = [&](const std::string& id) {
    site.replace(scope + "job_" + id + "/cgroup.events", "populated 1\n");
  };
  site.write("root/sys/fs/cgroup/cgroup.controllers", "cpu\n");
  start_job("8");
  site.write("job", "JOB_ID=8\nJOB_STATUS=1\n");
  node.sampler("jobs", R"("plugin": "jobs", "interval": "200ms")");
  node.sampler("jobinfo", R"("plugin": "jobinfo", "interval": "200ms", "options": {)" +
                              option("path", site / "job") + "}");
  node.trial("t", "200ms").start();
  REQUIRE(eventually([&] { return node.latest("t")["job_id"] == "8"; }));
  start_job("7");
  REQUIRE(eventually([&] { return node.latest("jobs")["rows"].size() == 2; }));
  REQUIRE(node.takes_samples("t", 2));
  CHECK(node.latest("t")["job_id"].isNull());
}

TEST_CASE("a running plugin host allocates and opens nothing, and the worker opens nothing") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Daemon node(site, "node");
  add_basic_samplers(node, "10ms");
  std::filesystem::create_directory(site / "counts");
  node.forward({collector.address()})
      .start({preload({"call_counter"}), "CALL_COUNTER_DIR=" + (site / "counts")});
  REQUIRE(collector.takes_samples("vmstat", 20));

  const auto counts_of = [&](const std::string& program) {
    const std::string file = site / ("counts/" + std::to_string(node.children(program).at(0)));
    return ByteReader(slurp(file)).word<CallCounts>();
  };
  const CallCounts host = counts_of("tessera-host");
  const CallCounts worker = counts_of("tessera-worker");
  REQUIRE(host.allocations > 0);
  REQUIRE(host.opens >= 5);
  REQUIRE(collector.takes_samples("vmstat", 100));
  CHECK(counts_of("tessera-host").allocations == host.allocations);
  CHECK(counts_of("tessera-host").opens == host.opens);
  // The first acknowledgement makes the cursor's file.
  CHECK(counts_of("tessera-worker").opens <= worker.opens + 1);
}

TEST_CASE("a daemon publishes its health as ordinary sets, at each minute") {
  const Scratch site;
  std::string shift;
  put_word(shift, (55s - wall_now() % 1min).count());
  site.write("shift", shift);
  Daemon collector(site, "collector");
  collector.listen().store("sqlite").start();
  Daemon node(site, "node");
  node.trial("t", "50ms").forward({collector.address()});
  node.start({preload({"wall_step"}), "WALL_STEP_FILE=" + (site / "shift")});

  std::vector<Line> rows;
  REQUIRE(eventually(
      [&] {
        rows = sql(collector.database(),
                   "SELECT * FROM tessera_samplers__rows WHERE producer = 'node' ORDER BY seq");
        // The first sample comes with the start, and not with the minute.
        return rows.size() > 1 && rows.back()["state"] == "running" &&
               sql(collector.database(), "SELECT * FROM tessera_daemon WHERE producer = 'node'")
                       .size() > 1;
      },
      90s));
  CHECK(rows.back()["row_label"] == "t");
  const int64_t skew = collector.health("peers", "node")["clock_skew"].asInt64();
  CHECK(std::abs(skew - ByteReader(shift).word<int64_t>() / 1'000'000) < 1000);
}

TEST_CASE("an acknowledgement covers all but the last moments, though data never stops") {
  const Scratch site;
  Daemon collector(site, "collector");
  Daemon node(site, "node");
  node.trial("t", "50ms")
      .forward({collector.listen().store("csv").start().address()}, "6s")
      .start();
  // Sixty samples come between two acknowledgements.
  CHECK(eventually([&] {
    const Json::Value sink = node.health("sinks", "forward");
    return sink["delivered"].asInt() > 30 && sink["lag"].asInt() < 40;
  }));
}

TEST_CASE("a node whose samples come late in the period wakes its worker once for each") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().start();
  Daemon node(site, "node");
  node.trial("t", "200ms", "", R"("offset": "180ms")").forward({collector.address()});
  node.config["forward"]["every"] = "200ms";
  node.start();
  REQUIRE(collector.takes_samples("t", 8));
  const pid_t worker = node.children("tessera-worker").at(0);
  const auto wake_ups = [&] {
    return std::stoull(process_status(worker, "voluntary_ctxt_switches"));
  };
  const uint64_t first = collector.latest_seq("t");
  const uint64_t before = wake_ups();
  REQUIRE(collector.takes_samples("t", 20));
  const uint64_t woken = wake_ups() - before;
  CHECK(woken < (collector.latest_seq("t") - first) * 3 / 2);
}

TEST_CASE("samples do not wait a further period if the last round of theirs runs late") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().start();
  Daemon node(site, "node");
  node.trial("t", "100ms").forward({collector.address()}).config["forward"]["every"] = "6s";
  node.start();
  REQUIRE(collector.takes_samples("t", 1));
  const pid_t host = node.health("samplers", "t")["pid"].asInt();
  REQUIRE(host > 0);
  const auto is_period_ending = [] { return wall_now() % 6s > 5500ms; };
  // By now the period before has arrived.
  REQUIRE(eventually([] { return wall_now() % 6s > 3s && wall_now() % 6s < 5s; }));
  const uint64_t before = collector.latest_seq("t");
  REQUIRE(eventually(is_period_ending));
  kill(host, SIGSTOP);
  const bool has_ended = eventually([&] { return !is_period_ending(); });
  kill(host, SIGCONT);
  REQUIRE(has_ended);
  CHECK(eventually([&] { return collector.latest_seq("t") > before; }, 5s));
}

TEST_CASE("the supervisor sleeps through rounds that are further apart than their timeout") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "1100ms", "", option("timeout", "1s")).start();
  REQUIRE(node.takes_samples("t", 3));
  const auto wake_ups = [&] {
    return std::stoull(process_status(node.pid(), "voluntary_ctxt_switches"));
  };
  const uint64_t before = wake_ups();
  REQUIRE(node.takes_samples("t", 8));
  CHECK(wake_ups() - before < 4);
}

TEST_CASE("a round of several hosts reaches the collector together") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().start();
  Daemon node(site, "node");
  site.write("trigger", "");
  node.trial("quick", "2s");
  node.trial("slow", "2s", option("fault", "dawdle") + option("trigger", site / "trigger"),
             R"("isolate": true)");
  node.forward({collector.address()}).config["forward"]["every"] = "2s";
  node.start();
  REQUIRE(collector.takes_samples("slow", 2));
  const auto round_of = [&](const char* set) {
    return Nanos(collector.latest(set)["time_ns"].asInt64()) / 2s;
  };
  // A busy machine may hold up a host for so long that the other's samples go without it.
  int together = 0;
  for (int round = 0; round < 4; ++round) {
    REQUIRE(collector.takes_samples("quick", 1));
    const int64_t quick = round_of("quick");
    together += round_of("slow") >= quick ? 1 : 0;
  }
  CHECK(together >= 2);
}

}  // namespace
}  // namespace tessera::test
