// The API of tessera serve, as an administrator uses it.
#include <filesystem>
#include <list>

#include "core/model/event_payload.hpp"
#include "stores/history/sink.hpp"
#include "tests/apps/late_job.hpp"
#include "tests/apps/two_users.hpp"
#include "tests/stores/rig/store_rig.hpp"

namespace tessera::test {
namespace {

constexpr Nanos start = two_users_start;

std::string period(Nanos since, Nanos until) {
  return fmt::format("since={}&until={}", (start + since) / 1s, (start + until) / 1s);
}

struct TwoUsers {
  TwoUsers() { write_two_users("history", store); }

  Scratch site;
  std::string store = site / "store";
};

TEST_CASE_METHOD(TwoUsers, "the API takes the commands' flags, and gives their objects") {
  const Served served(site, store);
  for (const auto& [target, words] : std::vector<std::pair<std::string, Words>>{
           {"jobs", {"jobs"}},
           {"jobs?user=ada&sort=job_id&reverse=true&limit=2",
            {"jobs", "--user", "ada", "--sort", "job_id", "--reverse", "--limit", "2"}},
           {"jobs?by=account", {"jobs", "--by", "account"}},
           {"job?id=2", {"job", "2"}},
           {"query", {"query"}},
           {"query?schema=figures&node=n1&every=5m",
            {"query", "figures", "--node", "n1", "--every", "5m"}},
           {"query?schema=cpustat&rate&node=n1&node=n2",
            {"query", "cpustat", "--rate", "--node", "n1,n2"}},
           {"query?schema=events&rate=false", {"query", "events"}}}) {
    CAPTURE(target);
    const auto command = [&, &its = words](const char* format) {
      Words all = its;
      all.insert(all.end(), {"--store", store, "--format", format});
      return run_tessera(all).out;
    };
    const std::vector<Json::Value> lines = parse_json_lines(command("json"));
    const Json::Value array = served.get(target).json();
    CHECK_FALSE(lines.empty());
    CHECK(bool{std::vector<Json::Value>(array.begin(), array.end()) == lines});
    const std::string more = target + (target.find('?') == std::string::npos ? "?" : "&");
    CHECK(bool{served.get(more + "format=csv").body == command("csv")});
    CHECK(bool{served
                   .get(more + "format=jsonl",
                        {"--compressed", "--header", "Authorization: bearer secret"})
                   .body == command("json")});
  }
  const Reply none = served.get("jobs?user=nobody");
  CHECK(none.body == "[]\n");
  CHECK_THAT(none.headers,
             has_text("X-Tessera-Notes: note=no%20job%20matches") && has_text("no-store"));
  CHECK_THAT(served.get("jobs?job=1&format=csv").body, has_text(R"(,"'=<script>""a"",")"));
}

TEST_CASE_METHOD(TwoUsers, "a CSV answer without rows has the header of one with rows") {
  const Served served(site, store);
  CHECK(served.get("query?schema=meminfo&metric=MemTotal&node=none&format=csv").body ==
        "producer,set_name,epoch,seq,time_ns,job_id,component_id,app_id,MemTotal\n");
  for (const char* query :
       {"query?schema=meminfo", "query?schema=cpustat&rate&every=1h",
        "query?schema=cpustat&metric=idle,user", "query?schema=jobs&metric=node_cpu_count",
        "query?schema=cpustat&job=4", "query?schema=figures", "query?schema=figures&metric=mem*",
        "query?schema=job_memory&job=4", "query?schema=events", "jobs?sort=job_id"}) {
    CAPTURE(query);
    const std::string target = std::string(query) + "&format=csv";
    const std::string full = served.get(target + "&limit=1").body;
    REQUIRE(std::ranges::count(full, '\n') > 1);
    CHECK(served.get(target + "&" + period(-2h, -1h)).body == full.substr(0, full.find('\n') + 1));
  }
}

TEST_CASE_METHOD(TwoUsers,
                 "jobs are searched and sorted both ways, and each set gives its latest") {
  const Served served(site, store);
  const auto column = [&](const std::string& target, const char* name) {
    std::string all;
    for (const Json::Value& item : served.get(target).json()) all += item[name].asString() + " ";
    return all;
  };
  CHECK(column("jobs?search=SCRIPT&sort=job_id", "job_id") == "1 3 4 ");
  CHECK(column("jobs?search=bob-acc&sort=job_id&reverse", "job_id") == "5 3 2 1 ");
  CHECK(column("jobs?sort=array_id&reverse&limit=1", "job_id") == "5 ");
  CHECK(column("query?schema=meminfo&latest", "seq") == "960 960 960 960 ");
  CHECK(column("query?schema=cpustat&latest&rate&node=n[2-3]&" + period(1h, 2h), "seq") ==
        "120 120 ");
}

TEST_CASE_METHOD(TwoUsers, "a bad request names its cause, and cannot name a file") {
  const Served served(site, store);
  for (const auto& [target, cause] : std::vector<std::pair<std::string, std::string>>{
           {"jobs?usr=ada", "did you mean 'user'"},
           {"jobs?store=/tmp", "no parameter 'store'"},
           {"jobs?findings=/etc/passwd", "no parameter 'findings'"},
           {"jobs?help", "no parameter 'help'"},
           {"jobs?limit=", "'limit' is empty"},
           {"jobs?format=xml", "json, jsonl, csv, table"},
           {"job", "'id' is required"},
           {"query?schema=--help", "no schema '--help'"},
           {"query?schema=meminfo&since=soon", "--since"},
           {"query?schema=meminfo&latest&last=1", "--latest goes with neither"},
           {"plots", "'since' is required"},
           {"plots?since=1h&columns=100000", "from 1 to 2000"},
           {"plots?since=1h&plot=meminfo:MemTotl", "did you mean 'MemTotal'"}}) {
    const Reply reply = served.get(target);
    CAPTURE(target);
    CHECK(reply.status == 400);
    CHECK_THAT(reply.body, has_text(cause));
  }
  CHECK(served.get("nodes").status == 404);
  std::filesystem::rename(store, site / "away");
  CHECK(served.get("jobs").status == 500);
  std::filesystem::rename(site / "away", store);
  CHECK(served.get("jobs").status == 200);
}

/// Opening the job index then waits for ever, as on a dead disk.
void hang_jobs(const std::string& store) {
  std::filesystem::remove(store + "/jobs.db");
  REQUIRE(mkfifo((store + "/jobs.db").c_str(), 0600) == 0);
}

TEST_CASE_METHOD(TwoUsers,
                 "a query that hangs holds up no other, and ends when its client leaves") {
  Served served(site, store, {"--timeout", "10m"});
  hang_jobs(store);
  std::list<Process> clients;
  for (int count = 0; count < 8; ++count)
    clients.emplace_back(served.command("jobs", as_user("ada")));
  REQUIRE(eventually([&] { return served.query_count() == 8; }));
  CHECK(served.get("session", as_user("ada")).status == 429);
  CHECK(served.get("session", as_user("bob")).status == 200);
  CHECK(served.get("query?schema=meminfo&last=1").json().size() == 1);
  clients.clear();
  CHECK(eventually([&] { return served.query_count() == 0; }));
  CHECK(served.get("session", as_user("ada")).status == 200);

  clients.emplace_back(served.command("jobs"));
  REQUIRE(eventually([&] { return served.query_count() == 1; }));
  served.process().signal(SIGTERM);
  CHECK(served.process().wait().status == 0);
}

TEST_CASE_METHOD(TwoUsers, "a query is ended at its deadline") {
  const Served served(site, store, {"--timeout", "300ms"});
  hang_jobs(store);
  const Reply reply = served.get("jobs");
  CHECK(reply.status == 504);
  CHECK_THAT(reply.body, has_text("took over 300ms"));
  CHECK(eventually([&] { return served.query_count() == 0; }));
}

TEST_CASE("an answer over the limit is refused") {
  const Scratch site;
  StoreRig store("history", {"path=" + site / "store"});
  Sample sample = sample_of({wide_schema("wide", 1000, std::string(240, 'm')), Words(1000, "1")});
  for (; sample.seq <= 600; ++sample.seq, sample.time += 1s) store->write(sample);
  store->commit("c");
  const Served served(site, site / "store");
  const Reply reply = served.get("query?schema=wide");
  CHECK(reply.status == 400);
  CHECK_THAT(reply.body, has_text("over 128MiB"));
}

/// Two nodes for a day at 20 s. n1 has a peak of one sample, and n2 is silent from 10:00 to 13:00.
void write_day(const std::string& directory) {
  const Schema memory{"meminfo", {gauge("MemTotal", "kB", ""), gauge("MemAvailable", "kB", "")}};
  const Schema rapl{"rapl", {}, "zone", {counter("energy", "microjoules", "")}};
  const Schema gpus{"nvml", {}, "gpu", {gauge("power", "microwatts", "")}};
  const auto sink = stores::open_history_sink(directory);
  for (int64_t tick = 0; tick < 4320; ++tick) {
    for (const std::string node : {"n1", "n2"}) {
      const Nanos time = tick * 20s;
      if (node == "n2" && time >= 10h && time < 13h) continue;
      const bool is_peak = node == "n1" && time == 5h + 7min;
      const auto write = [&](const Schema& schema, const Words& values, const Words& labels) {
        sink->write(sample_of(
            {schema, values, labels, static_cast<uint64_t>(tick + 1), start + time, node}));
      };
      write(memory, {"1000", is_peak ? "0" : node == "n1" ? "900" : "700"}, {});
      write(rapl, {std::to_string(tick * 2'000'000'000)}, {"package-0"});
      write(gpus, {is_peak ? "900000000" : "200000000"}, {"0"});
    }
  }
  sink->finish();
}

TEST_CASE("at every zoom a plot keeps its peaks and its gaps") {
  const Scratch site;
  write_day(site / "store");
  const Served served(site, site / "store");
  struct View {
    Nanos since, until;
    bool is_of_rollups;
  };
  for (const View view : {View{-200 * 24h, 165 * 24h, true},
                          {-72h, 96h, true},
                          {0h, 24h, true},
                          {1h, 6h, false},
                          {5h + 6min, 5h + 8min, false}}) {
    CAPTURE(view.since.count());
    const Json::Value all =
        served.get("plots?plot=figures&plot=meminfo:MemAvailable&" + period(view.since, view.until))
            .json();
    CHECK(all["is_of_rollups"] == view.is_of_rollups);
    CHECK(all["columns"].asInt() <= 241);
    REQUIRE(all["plots"].size() == 3);
    const auto range = [&](int plot) {
      std::pair<double, double> found(1e99, 0);
      for (const char* line : {"low", "high"}) {
        for (const Json::Value& value : all["plots"][plot][line]) {
          if (!value.isNull())
            found = {std::min(found.first, value.asDouble()),
                     std::max(found.second, value.asDouble())};
        }
      }
      return found;
    };
    CHECK(range(0) == std::pair(102'400.0, 1'024'000.0));
    CHECK(range(1).second == 1000);
    CHECK(range(2) == std::pair(0.0, 900.0));
  }

  const Json::Value day =
      served.get("plots?columns=24&detail=nodes,latest&plot=figures:memory_used&" + period(0h, 24h))
          .json();
  const Json::Value& memory = day["plots"][0];
  for (int hour = 0; hour < 24; ++hour) {
    const bool is_silent = hour >= 10 && hour < 13;
    CAPTURE(hour);
    CHECK(memory["count"][hour] == (is_silent ? 1 : 2));
    CHECK(memory["by_node"]["values"][1][hour] ==
          (is_silent ? Json::Value() : Json::Value(307'200)));
    if (hour != 5) CHECK(memory["total"][hour] == (is_silent ? 102'400 : 409'600));
  }
  CHECK(memory["latest"] == parse_json("[102400, 307200]"));
  CHECK(served.get("plots?detail=latest&columns=12&" + period(0h, 12h)).json()["seen"] ==
        parse_json("[12, 10]"));

  // The samples at either side stand for the ends of a short period.
  const Json::Value brief = served.get("plots?" + period(1h + 5s, 1h + 35s)).json();
  for (const Json::Value& count : brief["plots"][1]["count"]) CHECK(count == 2);
}

/// The values of the first plot's totals, each run of equal ones given once.
std::string totals_in(const Json::Value& plots) {
  Words runs;
  for (const Json::Value& total : plots["plots"][0]["total"]) {
    const std::string text = total.isNull() ? "-" : std::to_string(total.asInt());
    if (runs.empty() || runs.back() != text) runs.push_back(text);
  }
  return join(runs, " ");
}

TEST_CASE("a plot of a node's power has all of its sources, whichever came last or first") {
  const Schema rapl{"rapl", {}, "zone", {counter("energy", "microjoules", "")}};
  const Schema hwmon{
      "hwmon", {}, "sensor", {gauge("power", "microwatts", ""), gauge("includes_cpu", "", "")}};
  const Schema gpus{"amdgpu", {}, "gpu", hwmon.row_metrics};
  const Scratch site;
  const auto sink = stores::open_history_sink(site / "store");
  for (int64_t tick = 0; tick < 6 * 60 - 1; ++tick) {
    const auto write = [&](const char* node, int64_t every, const Schema& schema,
                           const Words& values, const Words& labels) {
      if (tick % every != 0) return;
      const auto seq = static_cast<uint64_t>(tick / every + 1);
      sink->write(sample_of({schema, values, labels, seq, start + tick * 10s, node}));
    };
    for (const char* node : {"meter", "slow", "stopped", "switched", "unplugged"})
      write(node, 1, rapl, {std::to_string(tick * 2'000'000'000)}, {"package-0"});
    const Words meter = {"power_meter/power1_average"};
    write("meter", 6, hwmon, {"900000000", "-"}, meter);
    write("slow", 30, hwmon, {"900000000", "-"}, meter);
    if (tick < 180) {
      write("stopped", 6, hwmon, {"900000000", "-"}, meter);
      write("switched", 1, hwmon, {"500000000", "0"}, {"amdgpu@0000:03:00.0/power1_average"});
    } else {
      write("switched", 1, gpus, {"500000000", "0"}, {"0000:03:00.0"});
    }
    write("unplugged", 1, gpus, {"500000000", "0"}, {tick < 180 ? "0000:03:00.0" : "0000:04:00.0"});
  }
  sink->finish();
  const Served served(site, site / "store");
  const auto plot = [&](const std::string& node, Nanos since, Nanos until) {
    return served
        .get("plots?plot=figures:power&detail=latest&node=" + node + "&" + period(since, until))
        .json();
  };
  CHECK(totals_in(plot("meter", 50min, 65min)) == "900 -");
  CHECK(plot("meter", 45min, 60min)["plots"][0]["latest"] == parse_json("[900]"));
  CHECK(totals_in(plot("meter", 59min + 35s, 59min + 40s)) == "900");
  CHECK(totals_in(plot("slow", 43min, 59min)) == "900");
  CHECK(totals_in(plot("stopped", 20min, 40min)) == "900 200");
  CHECK(totals_in(plot("switched", 1min, 59min)) == "700");
  CHECK(totals_in(plot("unplugged", 20min + 5s, 40min + 5s)) == "700");

  const Json::Value ages = served.get("plots?columns=1&since=2020-01-01&until=2169-01-01").json();
  CHECK(ages["until_ns"].asInt64() > ages["since_ns"].asInt64());
}

TEST_CASE(
    "an event with a long host list is found by its last node, whichever metrics are asked for") {
  const Schema schema = events_schema_with_payload();
  Words values;
  for (const Metric& metric : schema.metrics) {
    const std::map<std::string, std::string> given = {{"kind", "node_silent"},
                                                      {"node", "n[1,3..."},
                                                      {format_metric, hosts_format},
                                                      {payload_metric, "n[1,3,"}};
    values.push_back(given.contains(metric.name) ? given.at(metric.name) : "-");
  }
  values.emplace_back("601]");
  const Scratch site;
  const auto sink = stores::open_history_sink(site / "store");
  sink->write(sample_of({schema, values, {"1"}, 1, start, "collector"}));
  sink->finish();
  const Served served(site, site / "store");
  const auto about = [&](const std::string& node) {
    return served.get("query?schema=events&metric=kind&node=" + node).json();
  };
  CHECK(about("n2").empty());
  const Json::Value found = about("n601");
  REQUIRE(found.size() == 1);
  CHECK(found[0]["values"] == parse_json(R"({"kind": "node_silent"})"));
  CHECK(found[0]["rows"].empty());
  CHECK(served.get("query?schema=events&metric=payload&node=n3").json()[0]["values"] ==
        parse_json(R"({"payload": "n[1,3,601]"})"));
}

TEST_CASE("rollups give a job its own rates and its files' traffic, and a slow set no gaps") {
  const Scratch site;
  const auto sink = stores::open_history_sink(site / "store");
  for (const SampleSpec& spec : late_job_samples()) sink->write(sample_of(spec));
  sink->finish();
  const Served served(site, site / "store");
  check_plots_of_late_job(served);

  const Json::Value slow = plot_in_steps(served, "plot=slow:level");
  for (int step = 0; step < 190; ++step) {
    CAPTURE(step);
    CHECK(slow["count"][step].asInt() == (step > 22 && step < 28 ? 0 : 1));
  }
}

TEST_CASE("a plot falls back on the rollups that retention has left") {
  const Scratch site;
  write_day(site / "store");
  const Served served(site, site / "store");
  for (const auto& [folder, columns] : {std::pair("raw", 24), {"5m", 2}}) {
    REQUIRE(std::filesystem::remove(site / "store/" + folder + "/2025-12-25.db"));
    const Json::Value plots = served.get("plots?node=n1&" + period(4h, 6h)).json();
    CHECK(plots["columns"] == columns);
    CHECK(plots["plots"][0]["high"][columns * 13 / 24] == 1'024'000);
  }
}

}  // namespace
}  // namespace tessera::test
