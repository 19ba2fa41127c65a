#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "transport/prometheus/exposition.hpp"

namespace tessera::test {
namespace {

std::string exposed(const std::vector<SampleSpec>& specs, size_t piece = 1 << 20) {
  std::vector<Sample> samples;
  samples.reserve(specs.size());
  for (const SampleSpec& spec : specs) samples.push_back(sample_of(spec));
  prometheus::Exposition exposition(std::move(samples));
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
    site.write("root/proc/stat", fmt::format("cpu 150 0 2 {0}\ncpu0 150 0 2 {0}\nctxt 9\n", idle));
  }
  std::string get(const std::string& target = "/metrics") const {
    return run({"curl", "--silent", "--fail", "--globoff", "--noproxy", "*",
                "http://" + address + target})
        .out;
  }
  bool shows(const std::string& text) const {
    return eventually([&] { return get().find(text) != std::string::npos; });
  }

  Scratch site;
  Daemon node{site, "n1"};
  std::string address = free_address();
};

TEST_CASE("metrics get conventional names and base units, exactly") {
  const Schema schema{"Odd-one",
                      {counter("rx_bytes", "bytes", "In\\out\n"),
                       gauge("MemFree", "kB", ""),
                       gauge("mem_free", "kB", ""),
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
        "tessera_odd_one_mem_free_3_bytes" + labels + "} 3072",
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

TEST_CASE("a family stands together across layouts, however the text is cut") {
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
  const Outcome outcome = check_metrics(site, exposed(specs));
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
  REQUIRE(shows("cpu=\"cpu0\"} 1000\n"));
  write_stat(99'998);
  REQUIRE(eventually([&] { return node.latest("cpustat")["rows"]["cpu0"]["idle"] == 99'998; }));
  CHECK_THAT(get(), has_text("cpu=\"cpu0\"} 1000\n") && !has_text("iowait"));
  write_stat(100'001);
  CHECK(shows("cpu=\"cpu0\"} 1000.01\n"));

  REQUIRE(shows("tessera_meminfo"));
  CHECK_THAT(get("/metrics?set=mem*&node=n%5B1-3%5D"), has_text("meminfo") && !has_text("cpustat"));
  CHECK(get("/metrics?node=n2").empty());
  pause_sampler(node, "meminfo");
  CHECK(eventually([&] { return get().find("tessera_meminfo") == std::string::npos; }));
  CHECK_THAT(get(), has_text("tessera_cpustat"));
}

TEST_CASE_METHOD(Served, "requests that are no scrapes get their answers, and do no harm") {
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
  site.write("prometheus.yml",
             "scrape_configs:\n- {job_name: t, scrape_interval: 3s, static_configs: [{targets: ['" +
                 address + "']}]}\n");
  const std::string web = free_address();
  const Process prometheus({"prometheus", "--config.file=" + site / "prometheus.yml",
                            "--storage.tsdb.path=" + site / "tsdb", "--web.listen-address=" + web});
  const auto ask = [&](const std::string& query) {
    const std::string text =
        run({"curl", "--silent", "--fail", "--noproxy", "*", "--data-urlencode", "query=" + query,
             "http://" + web + "/api/v1/query"})
            .out;
    return text.empty() ? Json::Value() : parse_json(text)["data"]["result"][0];
  };
  // One scrape that times out on a loaded machine hides every series until the next.
  const auto answer_to = [&](const std::string& query) {
    Json::Value series;
    eventually([&] { return !(series = ask(query)).isNull(); }, 60s);
    return series;
  };
  CHECK(answer_to("tessera_meminfo_mem_total_bytes{producer='n1'}")["value"][1] == "1024000");
  CHECK(answer_to("tessera_meminfo_huge_pages_total_value")["value"][1] == "3");
  CHECK(answer_to("tessera_cpustat_user_seconds_total{cpu='cpu0'}")["value"][1] == "1.5");
  CHECK(answer_to("count({__name__=~'tessera_trial_v.*'})")["value"][1] == "3000");
  CHECK(answer_to("tessera_trial_echo_info")["metric"]["thing"] == "a\"b,<script>\\");
  CHECK(collector.health("daemon")["ok"] == 1);
}

}  // namespace
}  // namespace tessera::test
