#include <list>
#include <regex>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "transport/prometheus/exposition.hpp"

namespace tessera::test {
namespace {

std::string exposed(const std::vector<SampleSpec>& specs, size_t piece = 1 << 20,
                    prometheus::NumberTable* name_owners = nullptr) {
  std::vector<prometheus::StampedSample> samples;
  samples.reserve(specs.size());
  for (const SampleSpec& spec : specs) samples.push_back({sample_of(spec)});
  prometheus::NumberTable unsaved;
  prometheus::Exposition exposition(std::move(samples),
                                    name_owners != nullptr ? *name_owners : unsaved);
  std::string text;
  while (exposition.append_more(text, piece)) {
  }
  return text;
}

Outcome check_metrics(const Scratch& site, const std::string& text) {
  site.write("metrics.txt", text);
  return run({"sh", "-c", "promtool check metrics <\"$0\"", site / "metrics.txt"});
}

struct Served {
  Served() {
    site.write("root/proc/meminfo", "MemTotal: 1000 kB\nActive(anon): 7 kB\nHugePages_Total: 3\n");
    write_stat(100'000);
    node.config["root"] = site / "root";
    node.config["prometheus"]["listen"] = address;
    for (const char* plugin : {"meminfo", "cpustat"})
      node.sampler(plugin, fmt::format(R"("plugin": "{}", "interval": "100ms")", plugin));
  }

  void write_stat(int idle) const {
    site.replace("root/proc/stat",
                 fmt::format("cpu 150 0 2 {0}\ncpu0 150 0 2 {0}\nctxt 9\n", idle));
  }
  std::string get(const std::string& target = "/metrics") const {
    return run({"curl", "--silent", "--fail", "--globoff", "--noproxy", "*",
                "http://" + address + target})
        .out;
  }
  bool shows(const std::string& text) const {
    return eventually([&] { return get().find(text) != std::string::npos; });
  }
  /// The first text that has `part`. A second request might find its set stale.
  std::string text_with(const std::string& part) const {
    std::string text;
    REQUIRE(eventually([&] { return (text = get()).find(part) != std::string::npos; }));
    return text;
  }

  /// Makes a daemon's wall clock wrong, from its start or while it runs. Returns its environment.
  Words shift_clock(const std::string& name, Nanos shift) const {
    std::string bytes;
    put_word(bytes, shift.count());
    const std::string path = site / (name + ".shift");
    write_at(open_file(path, O_WRONLY | O_CREAT).get(), bytes, 0, path);
    return {preload({"wall_step"}), "WALL_STEP_FILE=" + path};
  }

  Scratch site;
  Daemon node{site, "n1"};
  std::string address = free_address();
};

/// A real Prometheus that scrapes one address.
class Prometheus {
 public:
  Prometheus(const Scratch& site, const std::string& target, const std::string& interval) {
    site.write("prometheus.yml", "scrape_configs:\n- {job_name: t, scrape_interval: " + interval +
                                     ", static_configs: [{targets: ['" + target + "']}]}\n");
    process_.emplace(Words{"prometheus", "--config.file=" + site / "prometheus.yml",
                           "--storage.tsdb.path=" + site / "tsdb", "--web.listen-address=" + web_});
  }

  /// The first series of the answer, or null.
  Json::Value ask(const std::string& query) const {
    const std::string text =
        run({"curl", "--silent", "--fail", "--noproxy", "*", "--data-urlencode", "query=" + query,
             "http://" + web_ + "/api/v1/query"})
            .out;
    return text.empty() ? Json::Value() : parse_json(text)["data"]["result"][0];
  }

  /// One scrape that times out on a loaded machine hides series until the next.
  Json::Value answer_to(const std::string& query) const {
    Json::Value series;
    eventually([&] { return !(series = ask(query)).isNull(); }, 60s);
    return series;
  }

  /// How many it has refused for their time stamps.
  int dropped_samples() const {
    const std::string text =
        run({"curl", "--silent", "--fail", "--noproxy", "*", "http://" + web_ + "/metrics"}).out;
    int dropped = 0;
    for (const char* cause : {"duplicate_timestamp", "out_of_bounds", "out_of_order"}) {
      const std::string name = fmt::format("\nprometheus_target_scrapes_sample_{}_total ", cause);
      REQUIRE(text.find(name) != std::string::npos);
      dropped += std::stoi(text.substr(text.find(name) + name.size()));
    }
    return dropped;
  }

 private:
  std::string web_ = free_address();
  std::optional<Process> process_;
};

TEST_CASE("metrics get conventional names and base units, exactly") {
  const Schema schema{"Odd-one",
                      {counter("rx_bytes", "bytes", "In\\out\n"),
                       gauge("MemFree", "kB", ""),
                       gauge("mem_used", "kB", ""),
                       counter("busy_ns", "ns", ""),
                       gauge("heat", "millidegrees", "", Type::s64),
                       gauge("job_count", "", ""),
                       gauge("share", "percent", "", Type::f64),
                       gauge("gone", "", ""),
                       text("driver", 8, ""),
                       {"pair", Type::u8, Kind::gauge, "", "", 2}},
                      "job",
                      {counter("user", "jiffies", "")}};
  const SampleSpec spec{schema,
                        {"18446744073709551615", "2", "3", "18446744073709551615", "-1500", "4",
                         "12.5", "-", "xe", "-", "6", "7"},
                        {"a\"b\\,\n\x1b<script>\xff"},
                        1,
                        1500ms,
                        "n1",
                        "42"};
  const std::string text = exposed({spec});
  const std::string labels = R"({producer="n1",set="Odd-one")";
  for (const std::string& line :
       {"# HELP tessera_odd_one_rx_bytes_total In\\\\out\\n\n# TYPE tessera_odd_one_rx_bytes_total "
        "counter\n"
        "tessera_odd_one_rx_bytes_total" +
            labels + "} 18446744073709551615",
        "tessera_odd_one_mem_free_bytes" + labels + "} 2048",
        "tessera_odd_one_mem_used_bytes" + labels + "} 3072",
        "tessera_odd_one_busy_seconds_total" + labels + "} 18446744073.709551615",
        "tessera_odd_one_heat_celsius" + labels + "} -1.5",
        "tessera_odd_one_job_count_value" + labels + "} 4",
        "tessera_odd_one_share_ratio" + labels + "} 0.125",
        "tessera_odd_one_driver_info" + labels + R"(,value="xe"} 1)",
        "tessera_odd_one_pair" + labels + R"(,index="1"} 6)",
        "tessera_odd_one_user_seconds_total" + labels +
            R"(,job_id="a\"b\\,\n\\x1b<script>\\xff"} 0.07)",
        "tessera_sample_job_info" + labels + R"(,job_id="42"} 1)",
        "tessera_sample_timestamp_seconds" + labels + "} 1.5"}) {
    CHECK_THAT(text, has_text(line + "\n"));
  }
  CHECK_THAT(text, !has_text("gone") && !has_text("index=\"0\""));
  if (!find_program("promtool")) SKIP_TEST("there is no promtool");
  CHECK(check_metrics(Scratch(), text).err.empty());
}

TEST_CASE("a metric family is written once across layouts, whatever the chunk size") {
  const std::vector<SampleSpec> specs = {
      {wide_schema("s", 2), {"1", "2"}},
      {.schema = wide_schema("s", 3), .values = {"3", "4", "5"}, .producer = "n2"}};
  const std::string text = exposed(specs);
  CHECK(count_of(text, "# TYPE") == 4);
  CHECK(count_of(text, "\ntessera_s_") == 5);
  CHECK_THAT(
      exposed({{{"meminfo", {gauge("PageTables", "kB", ""), gauge("SecPageTables", "kB", "")}},
                {"1", "2"}}}),
      has_text("\ntessera_meminfo_secpage_tables_bytes{"));
  Words whole = split(text, '\n');
  Words cut = split(exposed(specs, 1), '\n');
  CHECK(std::is_permutation(whole.begin(), whole.end(), cut.begin(), cut.end()));
}

TEST_CASE("clashing names are resolved regardless of order, and a name keeps its metric") {
  const Metric dash = gauge("x-y", "", "");
  const Metric dot = gauge("x.y", "", "");
  const SampleSpec dash_first{{"s", {dash, dot}}, {"1", "2"}};
  const SampleSpec dot_first{{"s", {gauge("z", "", ""), dot, dash}}, {"-", "2", "1"}};
  CHECK(exposed({dash_first}) == exposed({dot_first}));
  CHECK(count_of(exposed({dash_first}), "# TYPE tessera_s_x_y_") == 2);

  const SampleSpec dash_alone{{"s", {dash}}, {"1"}};
  const SampleSpec dot_alone{{"s", {dot}}, {"2"}};
  const SampleSpec other_schema{{"s_x", {gauge("y", "", "")}}, {"3"}};
  CHECK(count_of(exposed({dash_alone, dot_alone, other_schema}), "# TYPE tessera_s_x_y_") == 3);

  prometheus::NumberTable owners;
  const std::string plain = "\ntessera_s_x_y{producer=\"n1\",set=\"s\"} ";
  CHECK_THAT(exposed({dash_alone}, 1 << 20, &owners), has_text(plain + "1\n"));
  CHECK_THAT(exposed({dot_first}, 1 << 20, &owners), has_text(plain + "1\n"));
  CHECK_THAT(exposed({dot_alone}, 1 << 20, &owners), !has_text(plain) && has_text("} 2\n"));
}

TEST_CASE_METHOD(Served, "a name keeps its meaning as files come and go, and over a restart") {
  site.write("root/run/x_y", "1\n");
  node.sampler("f", R"("plugin": "file", "interval": "100ms", "options": {"files": "/run/x*"})");
  node.start();
  const std::string plain = "\ntessera_file_x_y{producer=\"n1\",set=\"f\"} ";
  REQUIRE(shows(plain + "1\n"));
  site.write("root/run/x-y", "2\n");
  CHECK_THAT(text_with("set=\"f\"} 2\n"), has_text(plain + "1\n"));
  node.stop();
  REQUIRE(unlink((site / "root/run/x_y").c_str()) == 0);
  node.start();
  CHECK_THAT(text_with("set=\"f\"} 2\n"), !has_text(plain + "2\n"));
}

TEST_CASE("promtool accepts every metric of every shipped sampler") {
  if (!find_program("promtool")) SKIP_TEST("there is no promtool");
  const Scratch site;
  std::vector<SampleSpec> specs;
  for (const std::string& file : list_directory(build_path("lib/tessera"))) {
    const Library library(build_path("lib/tessera/" + file));
    for (const Schema& schema : library.info().schemas) {
      const size_t fields = fields_of(schema.metrics).size() + fields_of(schema.row_metrics).size();
      specs.push_back({schema, Words(fields, "1"), schema.has_table() ? Words{"row"} : Words(), 1,
                       1s, std::to_string(specs.size())});
    }
  }
  CHECK(specs.size() > 24);
  const std::string text = exposed(specs);
  CHECK_FALSE(std::regex_search(text, std::regex("_[0-9a-f]{8}[_{]")));  // no two names clash
  const Outcome outcome = check_metrics(site, text);
  INFO(outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("promtool accepts what a node serves of this machine") {
  if (!find_program("promtool")) SKIP_TEST("there is no promtool");
  Served served;
  served.node.config["root"] = "/";
  for (const char* plugin : {"vmstat", "netdev", "loadavg"})
    served.node.sampler(plugin, fmt::format(R"("plugin": "{}", "interval": "100ms")", plugin));
  served.node.start();
  for (const char* name : {"vmstat_pgfault_total", "netdev_rx_bytes_total",
                           "meminfo_mem_total_bytes", "cpustat_idle", "load1min"})
    REQUIRE(served.shows(name));
  const Outcome outcome = check_metrics(served.site, served.get());
  INFO(outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE_METHOD(Served, "stale sets are left out, filters work, and idle time never steps back") {
  node.start();
  REQUIRE(shows("cpu=\"cpu0\"} 1000 "));
  write_stat(99'998);
  REQUIRE(eventually([&] { return node.latest("cpustat")["rows"]["cpu0"]["idle"] == 99'998; }));
  CHECK_THAT(text_with("tessera_cpustat"), has_text("cpu=\"cpu0\"} 1000 ") && !has_text("iowait"));
  write_stat(100'001);
  CHECK(shows("cpu=\"cpu0\"} 1000.01 "));

  REQUIRE(shows("tessera_meminfo"));
  CHECK_THAT(get("/metrics?set=mem*&node=n%5B1-3%5D"), has_text("meminfo") && !has_text("cpustat"));
  CHECK(get("/metrics?node=n2").empty());
  pause_sampler(node, "meminfo");
  CHECK(eventually([&] { return count_of(text_with("tessera_cpustat"), "tessera_meminfo") == 0; }));
}

TEST_CASE_METHOD(Served, "a 32-bit counter goes on past its wrap, new rows and a restart") {
  const auto write_busy_time = [&](uint32_t milliseconds, const std::string& before = "") {
    site.replace("root/proc/diskstats",
                 fmt::format("{}8 16 sdb 1 0 8 1 1 0 8 1 0 {} 2\n", before, milliseconds));
  };
  const auto shows_busy_time = [&](const std::string& seconds) {
    const std::regex line(R"(busy_time_seconds_total\{.*"sdb"\} )" + seconds + R"(\s)");
    return eventually([&] { return std::regex_search(get("/metrics?set=disks"), line); });
  };
  write_busy_time(4'294'967'000);
  node.sampler("disks", R"("plugin": "diskstats", "interval": "100ms")").start();
  REQUIRE(shows_busy_time("4294967"));
  write_busy_time(704, "8 0 sda 1 0 8 1 1 0 8 1 0 5 2\n");
  REQUIRE(shows_busy_time("4294968"));
  node.stop();
  write_busy_time(1704);
  node.start();
  REQUIRE(shows_busy_time("4294969"));
  write_busy_time(500);  // which no wrap explains
  CHECK(shows_busy_time("0.5"));
}

TEST_CASE_METHOD(Served, "idle time is also held while the CPUs change") {
  node.start();
  REQUIRE(shows("cpu=\"cpu0\"} 1000"));
  site.replace("root/proc/stat", "cpu 150 0 2 99998\ncpu0 150 0 2 99998\ncpu1 0 0 0 0\nctxt 9\n");
  CHECK_THAT(text_with("cpu=\"cpu1\""), has_text("cpu=\"cpu0\"} 1000 ") && !has_text("} 999.98"));
}

TEST_CASE_METHOD(Served, "counters have time stamps, unless the daemon's own clock is in doubt") {
  const auto has_stamp = [&](const std::string& name) {
    std::smatch line;
    std::string text;
    const std::regex pattern("\n" + name + R"(\{.*\} \d+( \d+)?\n)");
    REQUIRE(eventually(
        [&] { return std::regex_search(text = get("/metrics?set=cpu*,mem*"), line, pattern); }));
    return line[1].matched;
  };
  node.start(shift_clock("n1", 1h - wall_now()));
  CHECK_FALSE(has_stamp("tessera_cpustat_ctxt_total"));
  shift_clock("n1", 0s);
  CHECK(has_stamp("tessera_cpustat_ctxt_total"));
  CHECK_FALSE(has_stamp("tessera_meminfo_mem_total_bytes"));
  shift_clock("n1", 365 * 24h);
  CHECK_FALSE(has_stamp("tessera_cpustat_ctxt_total"));
  shift_clock("n1", 0s);
  CHECK(has_stamp("tessera_cpustat_ctxt_total"));
}

TEST_CASE_METHOD(Served, "the text is compressed for a client that takes gzip") {
  node.trial("t", "2s", R"("values": 5000)").start();  // enough for several pieces
  REQUIRE(shows("tessera_trial_v4999"));
  const auto download = [&](const std::string& accepted, const char* version = "--http1.1") {
    const Outcome outcome =
        run({"curl", "--silent", "--fail", "--noproxy", "*", version, "--dump-header", "-",
             "--header", "Accept-Encoding: " + accepted, "--output", site / "body",
             "http://" + address + "/metrics?set=t"});
    REQUIRE(outcome.status == 0);
    return outcome.out;
  };
  for (const char* version : {"--http1.1", "--http1.0"}) {
    CHECK_THAT(download("br, GZIP;q=0.5", version), has_text("Content-Encoding: gzip\r\n"));
    const Outcome unpacked = run({"gzip", "--decompress", "--stdout", site / "body"});
    CHECK(unpacked.status == 0);
    CHECK(count_of(unpacked.out, "\ntessera_trial_v") == 5000);
    CHECK(slurp(site / "body").size() < unpacked.out.size() / 4);
  }
  for (const char* accepted : {"identity", "gzip;q=0.0", "gzipped"}) {
    CHECK_THAT(download(accepted), !has_text("Content-Encoding"));
    CHECK(slurp(site / "body").starts_with("# HELP"));
  }
}

TEST_CASE_METHOD(Served,
                 "bad requests get the right status, and idle connections block no scrape") {
  node.start();
  REQUIRE(shows("tessera_meminfo"));
  const auto answer_to = [&](const std::string& request) {
    const Fd socket = connect_to(address);
    send_all(socket, request);
    return read_to_end(socket);
  };
  CHECK(answer_to("GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
  CHECK(answer_to("PUT /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405"));
  CHECK(answer_to("nonsense\r\n\r\n").starts_with("HTTP/1.1 400"));
  CHECK(answer_to("GET /" + std::string(9000, 'x')).starts_with("HTTP/1.1 400"));
  CHECK_THAT(answer_to("GET /metrics?node=n[ HTTP/1.1\r\n\r\n"),
             has_text("400") && has_text("not a host list"));
  CHECK(answer_to("HEAD /metrics HTTP/1.0\r\n\r\n").ends_with("close\r\n\r\n"));
  CHECK_THAT(answer_to("GET /metrics HTTP/1.0\r\n\r\n"), has_text("\r\n\r\n# HELP"));
  std::vector<Fd> idle(100);
  for (Fd& socket : idle) socket = connect_to(address);
  CHECK_THAT(get(), has_text("meminfo"));
}

TEST_CASE_METHOD(Served, "one connection serves several requests, until one is refused") {
  node.start();
  REQUIRE(shows("tessera_meminfo"));
  const Fd socket = connect_to(address);
  send_all(socket,
           "HEAD /metrics HTTP/1.1\r\n\r\nGET /metrics?node=n2 HTTP/1.1\r\n\r\n"
           "POST /metrics HTTP/1.1\r\n\r\nGET /metrics HTTP/1.1\r\n\r\n");
  const std::string good =
      "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "Vary: Accept-Encoding\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::string answers = read_to_end(socket);
  CAPTURE(answers);
  CHECK(answers.starts_with(good + good + "0\r\n\r\nHTTP/1.1 405 Method Not Allowed\r\n"));
  CHECK_THAT(answers, has_text("\r\nAllow: GET, HEAD\r\n") && has_text("Content-Length: 8\r\n"));
  CHECK(answers.ends_with("Connection: close\r\n\r\nuse GET\n"));
}

TEST_CASE_METHOD(Served, "a real Prometheus scrapes the right values from a collector") {
  if (!find_program("prometheus")) SKIP_TEST("there is no prometheus");
  Daemon collector(site, "collector");
  std::swap(collector.config["prometheus"], node.config["prometheus"]);
  node.config.removeMember("prometheus");
  collector.listen().start();
  // Enough for many chunks.
  node.forward({collector.address()})
      .trial("t", "500ms", R"("values": 3000, "label": "a\"b,<script>\\")")
      .start();
  const Prometheus prometheus(site, address, "3s");
  CHECK(prometheus.answer_to("tessera_meminfo_mem_total_bytes{producer='n1'}")["value"][1] ==
        "1024000");
  CHECK(prometheus.answer_to("tessera_meminfo_huge_pages_total_value")["value"][1] == "3");
  CHECK(prometheus.answer_to("tessera_cpustat_user_seconds_total{cpu='cpu0'}")["value"][1] ==
        "1.5");
  CHECK(prometheus.answer_to("count({__name__=~'tessera_trial_v.*'})")["value"][1] == "3000");
  CHECK(prometheus.answer_to("tessera_trial_echo_info")["metric"]["thing"] == "a\"b,<script>\\");
  CHECK(collector.health("daemon")["ok"] == 1);
}

TEST_CASE_METHOD(Served,
                 "a real Prometheus gets a steady counter's rate right, whatever a node's clock") {
  if (!find_program("prometheus")) SKIP_TEST("there is no prometheus");
  Daemon collector(site, "collector");
  collector.config["prometheus"]["listen"] = address;
  collector.listen().start();
  const std::map<std::string, Nanos> shifts = {{"right", 0s},
                                               {"unset", 1h - wall_now()},
                                               {"ahead", 365 * 24h},
                                               {"behind", -7min},
                                               {"early", 4min}};
  std::list<Daemon> nodes;
  for (const auto& [name, shift] : shifts) {
    nodes.emplace_back(site, name)
        .sampler("up", R"("plugin": "file", "interval": "1s",
            "options": {"files": "/proc/uptime field=1 type=f64 kind=counter unit=seconds"})")
        .forward({collector.address()})
        .start(shift_clock(name, shift));
  }
  const Prometheus prometheus(site, address, "1500ms");
  const auto series_of = [](const std::string& name) {
    return "tessera_file_uptime_seconds_total{producer='" + name + "'}";
  };
  // Without stamps every rate is 0.67 or 1.33. With them, one is off only if the node was held up
  // between reading its clock and its file.
  const auto has_steady_rate = [&](const std::string& name, double after_uptime) {
    const Json::Value points = prometheus.ask(series_of(name) + "[5m]")["values"];
    int run = 0;
    for (Json::ArrayIndex i = 1; i < points.size() && run < 3; ++i) {
      const double before = std::stod(points[i - 1][1].asString());
      const double rate = (std::stod(points[i][1].asString()) - before) /
                          (points[i][0].asDouble() - points[i - 1][0].asDouble());
      run = before > after_uptime && std::abs(rate - 1) < 0.1 ? run + 1 : 0;
    }
    return run == 3;
  };
  const auto check_all = [&] {
    const double uptime = std::stod(slurp("/proc/uptime"));
    for (const auto& entry : shifts) {
      CAPTURE(entry.first);
      REQUIRE(eventually([&] { return has_steady_rate(entry.first, uptime); }, 60s));
    }
  };
  check_all();
  shift_clock("right", -25s);
  shift_clock("ahead", 0s);
  shift_clock("early", -1h);
  check_all();
  CHECK(prometheus.dropped_samples() == 0);
}

}  // namespace
}  // namespace tessera::test
