// tessera jobs, tessera job and --job, on the stores' own indexes.
#include <json/reader.h>

#include "core/base/text.hpp"
#include "tests/analysis/job_site.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

constexpr const char* hostile = "a'\"; DROP TABLE x;--,\x1b[31m\n<b>";

std::vector<PlannedJob> plan() {
  return {{.id = "1",
           .start = 10s,
           .length = 400s,
           .busy = {{"n1", 0.9}, {"n2", 0.9}},
           .name = hostile},
          {.id = "2",
           .start = 10s,
           .length = 600s,
           .busy = {{"n3", 0.25}},
           .cpus = 4,
           .memory = 3 * gib,
           .limit = 120 * gib,
           .user = "bo",
           .uid = 1002},
          {.id = "10",
           .start = 20s,
           .length = 100s,
           .busy = {{"n3", 1}},
           .first_cpu = 4,
           .cpus = 1,
           .array = "6_1"},
          {.id = "6",
           .start = 20s,
           .length = 100s,
           .busy = {{"n3", 0.5}},
           .first_cpu = 5,
           .cpus = 1,
           .array = "6_2"},
          {.id = "11",
           .start = 20s,
           .length = 50s,
           .busy = {{"n3", 1}},
           .first_cpu = 6,
           .cpus = 1,
           .user = "eve",
           .uid = 1003,
           .array = "6_3"},
          {.id = "12", .start = 499s, .length = 2s, .busy = {{"n1", 1}}}};
}

struct JobStore {
  void write(const std::string& plugin, const std::vector<Sample>& samples) {
    path = scratch / plugin;
    StoreRig store(plugin, {"path=" + path});
    for (size_t index = 0; index < samples.size(); ++index) {
      store->write(samples[index]);
      if (index % 500 == 0) store->commit("c");
    }
    store->commit("c");
  }

  Outcome attempt(Words words) const {
    words.insert(words.end(), {"--store", path});
    return run_tessera(words);
  }

  std::string output(const Words& words) const {
    const Outcome outcome = attempt(words);
    CAPTURE(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }

  /// The values of these keys, with a slash between them and a blank between the lines.
  std::string values(Words words, const Words& keys = {"job_id"}) const {
    words.insert(words.end(), {"--format", "json"});
    Words lines;
    for (const Json::Value& line : parse_json_lines(output(words))) {
      Words found;
      for (const std::string& key : keys) {
        const Json::Value& value = line.isMember(key) ? line[key] : line["values"][key];
        found.push_back(value.isNull()     ? "-"
                        : value.isDouble() ? fmt::format("{:.4g}", value.asDouble())
                                           : value.asString());
      }
      if (lines.empty() || lines.back() != join(found, "/")) lines.push_back(join(found, "/"));
    }
    return join(lines, " ");
  }

  Scratch scratch;
  std::string path;
};

std::string at(Nanos time) {
  return std::to_string((job_epoch + time) / 1s);
}

TEST_CASE_METHOD(JobStore,
                 "jobs lists, filters, sorts and totals, from each store and after a copy") {
  SECTION("sqlite") {
    write("sqlite", samples_of(plan()));
  }
  SECTION("history") {
    write("history", samples_of(plan()));
  }
  SECTION("a copy") {
    write("sqlite", samples_of(plan()));
    for (int round = 0; round < 2; ++round)
      REQUIRE(run_tessera({"copy", "--from", path, "--to", scratch / "copy"}).status == 0);
    path = scratch / "copy";
  }
  CHECK(attempt({"jobs"}).err.empty());
  CHECK(values({"jobs"}, {"job_id", "cpu_efficiency", "memory_efficiency", "coverage"}) ==
        "1/90/90/100 2/25/2.5/100 10/100/90/100 11/100/90/100 6/50/90/100 12/100/90/100");
  CHECK(values({"jobs", "--since", at(450s)}) == "2 12");
  CHECK(values({"jobs", "--until", at(15s)}) == "1 2");
  CHECK(values({"jobs", "--user", "bo,1003"}) == "2 11");
  CHECK(values({"jobs", "--node", "n[1-2]"}) == "1 12");
  CHECK(values({"jobs", "--finding", "excess_*"}) == "2");
  CHECK(values({"jobs", "--sort", "wasted-cpu", "--limit", "3"}, {"job_id", "wasted_cpu_hours"}) ==
        "2/0.5 1/0.1778 6/0.01389");
  CHECK(values({"jobs", "--by", "user", "--since", at(310s)},
               {"user", "jobs", "cpu_hours", "cpu_efficiency"}) ==
        "ada/2/0.4489/90.1 bo/1/0.3333/25");
  // Job 11 only claims to be of the array.
  CHECK(values({"job", "6"}, {"job_id", "array_id"}) == "10/6_1 6/6_2");
  CHECK(values({"job", "6_1"}) == "10");
  CHECK(values({"job", "1"}, {"name"}) == hostile);
}

TEST_CASE_METHOD(JobStore,
                 "job gives a page that is safe for a terminal, and JSON with the expected keys") {
  write("history", samples_of(plan()));
  const std::string page = output({"job", "2"});
  CHECK_THAT(page, has_text("4 CPUs, 120GiB of memory, on n3") &&
                       has_text("[########                      ]  25.0%") &&
                       has_text("ask for 4G, not 120G") && has_text("an estimate"));
  for (const Words& words : {Words{"job", "1"}, Words{"jobs"}})
    CHECK_THAT(output(words), has_text("\\x1b[31m\\x0a<b>") && !has_text("\x1b"));
  CHECK_THAT(output({"jobs", "--format", "csv"}), has_text("\"a'\"\"; DROP TABLE x;--,"));
  const std::string json = output({"job", "2", "--format", "json"});
  for (const char* piece :
       {R"("job_id":"2")", R"("user":"bo")", R"("nodes":["n3"])",
        R"("start_ns":1766620810000000000)", R"("end_ns":1766621410000000000)", R"("cpu_count":4,)",
        R"("memory_peak":3221225472,)", R"("gpu_efficiency":null)", R"("energy":12000,)",
        R"("findings":["serial","low_cpu","excess_memory"])"})
    CHECK_THAT(json, has_text(piece));

  CHECK(attempt({"job", "99"}).status == 1);
  for (const Words& words : {Words{"jobs", "--sort", "wasted"}, Words{"jobs", "--by", "node"},
                             Words{"jobs", "--finding", "idle"}, Words{"job", " "}})
    CHECK(attempt(words).status == 2);
}

TEST_CASE_METHOD(JobStore,
                 "a site's thresholds change the findings, and bad ones are refused by name") {
  write("sqlite", samples_of(plan()));
  const auto with = [&](const std::string& text) {
    scratch.write("findings.json", text);
    return Words{"jobs", "--finding", "*", "--findings", scratch / "findings.json"};
  };
  CHECK(values(with("{}")) == "2 6");
  CHECK(values(with(R"({"low_cpu": "95 %", "shortest_cpu_job": "5m"})")) == "1 2");
  CHECK(values(with(R"({"low_cpu": 0, "serial": 0, "excess_memory": 0})")).empty());
  CHECK_THAT(attempt(with(R"({"low_cpu": 0.8})")).err,
             has_text("findings.json:1: low_cpu: expected a percentage"));
  CHECK_THAT(attempt(with(R"({"lowcpu": 80})")).err, has_text("did you mean 'low_cpu'"));
}

TEST_CASE_METHOD(JobStore, "the scheduler's records enrich the run that they belong to") {
  std::vector<Sample> samples =
      samples_of({{"5", 10s, 100s, {{"n1", 1}}}, {"5", 300s, 1000s, {{"n1", 1}}}});
  const Schema records{
      "job_records",
      {text("state", 16, ""), text("exit_code", 8, ""), text("account", 8, ""),
       gauge("start_time", "", ""), gauge("end_time", "", ""), gauge("time_limit", "", "")}};
  uint64_t seq = 0;
  for (const Words& record :
       {Words{"REQUEUED", "0:15", "phys", at(10s) + "000000", at(110s) + "000000", "3600"},
        Words{"RUNNING", "-", "phys", at(300s) + "000000", "-", "3600"},
        Words{"COMPLETED", "0:0", "phys", at(300s) + "000000", at(1300s) + "000000", "3600"}})
    samples.push_back(sample_of({records, record, {}, ++seq, job_epoch + 1h, "head", "5"}));
  write("sqlite", samples);
  CHECK(values({"jobs", "--account", "phys"}, {"state", "exit_code", "time_limit"}) ==
        "REQUEUED/0:15/3600 COMPLETED/0:0/3600");
  CHECK(values({"jobs", "--state", "Completed", "--finding", "excess_time"}, {"elapsed"}) ==
        "1000");
  CHECK(values({"job", "5"}, {"state"}) == "COMPLETED");
  CHECK(values({"job", "5", "--until", at(200s)}, {"state"}) == "REQUEUED");
}

TEST_CASE_METHOD(JobStore, "a record's rounding lengthens no job, and unsampled jobs are listed") {
  std::vector<Sample> samples = samples_of({{"5", 10900ms, 1100ms, {{"n1", 1}}}});
  const Schema records{
      "job_records",
      {text("state", 16, ""), gauge("start_time", "", ""), gauge("end_time", "", "")}};
  const Words record = {"COMPLETED", at(10s) + "000000", at(12s) + "000000"};
  samples.push_back(sample_of({records, record, {}, 1, job_epoch + 1min, "head", "5"}));
  samples.push_back(sample_of({records, record, {}, 2, job_epoch + 1min, "head", "6"}));
  write("sqlite", samples);
  CHECK(values({"jobs"}, {"job_id", "elapsed", "coverage"}) == "6/2/0 5/1.1/100");
  CHECK(values({"job", "5"}, {"cpu_efficiency"}) == "100");
  CHECK_THAT(output({"job", "6", "--format", "json"}),
             has_text("\"cpu_count\":null,\"cpu_time\":null,"));
  CHECK_THAT(output({"job", "6"}), has_text("cover too little"));
}

/// A run's record, which comes a week after job_epoch.
Sample late_record(const std::string& id, Nanos start, Nanos end, int nodes = 1) {
  const Schema records{
      "job_records",
      {gauge("start_time", "", ""), gauge("end_time", "", ""), gauge("node_count", "", "")}};
  const Words values = {at(start) + "000000", at(end) + "000000", std::to_string(nodes)};
  return sample_of({records, values, {}, uint64_t(1 + start / 1s), job_epoch + 168h, "head", id});
}

TEST_CASE_METHOD(JobStore, "a record that comes late lists its job on each of its days") {
  write("sqlite", {late_record("4", 20h, 60h)});
  for (const Nanos day : {0h, 24h, 48h})
    CHECK(values({"jobs", "--since", at(day + 9h), "--until", at(day + 22h)}) == "4");
  CHECK(values({"jobs", "--since", at(72h), "--sort", "memory"}).empty());
}

TEST_CASE_METHOD(JobStore, "records split a requeued job into runs, and count its nodes") {
  std::vector<Sample> samples = samples_of(
      {{"6", 10s, 600s, {{"n1", 1}}}, {"6", 2h, 500s, {{"n2", 1}}}, {"7", 3h, 600s, {{"n1", 1}}}});
  for (const Sample& record : {late_record("6", 10s, 610s), late_record("6", 2h, 2h + 500s),
                               late_record("7", 3h, 3h + 600s, 4)})
    samples.push_back(record);
  write("sqlite", samples);
  CHECK(values({"jobs"}, {"job_id", "elapsed", "cpu_efficiency", "wasted_cpu_hours", "coverage"}) ==
        "6/600/100/0/100 6/500/100/0/100 7/600/-/-/25");
}

TEST_CASE_METHOD(JobStore, "a job that ends while its daemon is down is judged by what was seen") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 600s, {{"n1", 1}}}});
  // The restarted daemon emits the job's final row, with the time and totals that were last seen.
  for (Sample& sample : samples) {
    if (sample.time < job_epoch + 600s) continue;
    SetInfo set = *sample.set;
    ++set.epoch;
    sample.set = make_set(std::move(set));
    sample.time += 1h;
  }
  const bool ran_on = GENERATE(false, true);
  if (ran_on) samples.push_back(late_record("1", 0s, 1h));
  write("sqlite", samples);
  CHECK(values({"job", "1"}, {"cpu_efficiency", "coverage"}) == (ran_on ? "100/16.7" : "100/100"));
  // Ten minutes do not say what the hour wasted.
  CHECK(values({"jobs"}, {"wasted_cpu_hours"}) == (ran_on ? "-" : "0"));
  CHECK((values({"jobs"}, {"wasted_memory_hours"}) == "-") == ran_on);
}

TEST_CASE_METHOD(JobStore, "an outage within a run leaves its wasted CPU-hours known") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 1800s, {{"n1", 0.25}}}});
  std::erase_if(samples, [](const Sample& sample) {
    return sample.time > job_epoch + 100s && sample.time < job_epoch + 1700s;
  });
  write("sqlite", samples);
  CHECK(values({"jobs"}, {"wasted_cpu_hours", "wasted_memory_hours"}) == "3/-");
}

TEST_CASE_METHOD(JobStore, "a node's counter that covers a part of a run gives no total") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 1h, {{"n1", 1}}}}, JobFormat::id_only);
  std::erase_if(samples, [](const Sample& sample) {
    return sample.set->name == "rapl" && sample.time > job_epoch + 2min;
  });
  write("sqlite", samples);
  CHECK(values({"job", "1"}, {"cpu_efficiency", "energy"}) == "100/-");
}

TEST_CASE_METHOD(JobStore, "a job is not judged by CPU samples of a sliver of its run") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 1h, {{"n1", 0}}}}, JobFormat::id_only);
  std::erase_if(samples, [](const Sample& sample) {
    return sample.set->name == "cpustat" && sample.time > job_epoch + 170s;
  });
  write("sqlite", samples);
  CHECK(values({"job", "1"}, {"cpu_time", "coverage"}) == "-/5");
  CHECK(values({"jobs", "--finding", "*"}).empty());
}

TEST_CASE_METHOD(JobStore, "a GPU that was sampled for a part of a run is not judged by it") {
  std::vector<Sample> samples =
      samples_of({{.id = "1", .start = 0s, .length = 1h, .busy = {{"n1", 1}}, .gpus = {0}}});
  const bool stops = GENERATE(false, true);
  std::erase_if(samples, [&](const Sample& sample) {
    return stops && sample.set->name == "job_gpus" && sample.time > job_epoch + 2min;
  });
  write("sqlite", samples);
  CHECK(values({"job", "1"}, {"gpu_efficiency", "wasted_gpu_hours", "energy"}) ==
        (stops ? "-/-/-" : "0/1/2.016e+06"));
  CHECK(values({"jobs", "--finding", "idle_gpu"}) == (stops ? "" : "1"));
}

/// Makes a metric of the job's row in `jobs` absent from `since` on.
void withdraw(std::vector<Sample>& samples, const std::string& metric, Nanos since) {
  for (Sample& sample : samples) {
    const SetInfo& set = *sample.set;
    if (set.name != "jobs" || set.row_count() == 0 || sample.time < job_epoch + since) continue;
    const std::vector<Field> fields = fields_of(set.schema->row_metrics);
    const size_t cell =
        set.first_cell_of_row(0) + std::ranges::find(fields, metric, &Field::name)->cell;
    sample.words[cell] = 0;
    sample.presence()[cell / 64] &= ~(uint64_t{1} << cell % 64);
  }
}

TEST_CASE_METHOD(JobStore, "an energy that the sampler has withdrawn is not the job's total") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 100s, {{"n1", 1}}, 0, 4}});
  const bool is_withdrawn = GENERATE(false, true);
  if (is_withdrawn) withdraw(samples, "cpu_energy", 30s);
  write("sqlite", samples);
  CHECK(values({"job", "1"}, {"cpu_time", "energy", "coverage"}) ==
        (is_withdrawn ? "400/-/100" : "400/8000/100"));
}

TEST_CASE_METHOD(JobStore, "a job of whose CPUs nothing tells is not said to hold the node's") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 600s, {{"n1", 1}}, 0, 1}});
  withdraw(samples, "cpu_count", 0s);
  write("sqlite", samples);
  CHECK(values({"job", "1"}, {"cpu_time", "cpu_count", "cpu_efficiency", "wasted_cpu_hours"}) ==
        "600/-/-/-");
  CHECK(values({"jobs", "--finding", "*"}).empty());
}

TEST_CASE_METHOD(JobStore, "a job has its last record's state, also after a resize") {
  std::vector<Sample> samples =
      samples_of({{"5", 0s, 380s, {{"n1", 1}}}, {"5", 420s, 180s, {{"n2", 1}}}});
  const Schema records{"job_records",
                       {text("state", 16, ""), text("account", 8, ""), gauge("start_time", "", ""),
                        gauge("end_time", "", "")}};
  const auto time = [](Nanos after) { return at(after) + "000000"; };
  uint64_t seq = 0;
  for (const Words& record :
       {Words{"RESIZING", "old", time(0s), time(400s)},
        Words{"RESIZING", "old", time(400s), time(500s)}, Words{"RUNNING", "old", time(500s), "-"},
        Words{"FAILED", "old", time(500s), time(600s)},
        Words{"FAILED", "new", time(500s), time(600s)}})
    samples.push_back(sample_of({records, record, {}, ++seq, job_epoch + 1h, "head", "5"}));
  write("sqlite", samples);
  CHECK(values({"jobs"}, {"state", "account", "elapsed", "cpu_time"}) == "FAILED/new/600/4480");
}

TEST_CASE_METHOD(JobStore, "a job is listed for hours in which it ran and nothing told of it") {
  std::vector<Sample> samples = samples_of({{"1", 0s, 10h, {{"n1", 1}}}}, JobFormat::released);
  std::erase_if(samples, [](const Sample& sample) {
    return sample.time > job_epoch + 5min && sample.time < job_epoch + 595min;
  });
  write("sqlite", samples);
  CHECK(values({"jobs", "--since", at(4h), "--until", at(6h)}, {"job_id", "cpu_hours"}) == "1/16");

  const Schema notices{"job_notices", {gauge("start_time", "", ""), gauge("end_time", "", "")}};
  write("history",
        {sample_of({notices, {at(0s) + "000000", "-"}, {}, 1, job_epoch, "n1", "2"}),
         sample_of({notices, {"-", at(47h) + "000000"}, {}, 2, job_epoch + 47h, "n1", "2"})});
  CHECK(values({"jobs", "--since", at(30h), "--until", at(31h)}) == "2");
}

TEST_CASE_METHOD(JobStore,
                 "a store from before the index gives the same jobs, also once it has one") {
  const std::vector<Sample> samples = samples_of(plan(), JobFormat::released);
  write("history", samples);
  const std::string truth = output({"jobs", "--format", "json"});
  const auto middle = samples.begin() + std::ssize(samples) / 2;

  write("sqlite", {samples.begin(), middle});
  sql_rows(path, "DROP TABLE tessera__job_spans; DROP TABLE tessera__job_index");
  CHECK_THAT(attempt({"job", "10"}).err, has_text("'tessera copy' gives them one"));
  CHECK(values({"job", "10"}, {"cpu_efficiency"}) == "100");
  write("sqlite", {middle, samples.end()});
  CHECK(output({"jobs", "--format", "json"}) == truth);

  // So does a history store whose index is damaged.
  path = scratch / "history";
  scratch.write("history/jobs.db", std::string(8192, 'x'));
  CHECK_THAT(attempt({"jobs"}).err, has_text("jobs.db is damaged"));
  write("history", {});
  CHECK(output({"jobs", "--format", "json"}) == truth);
}

TEST_CASE_METHOD(JobStore, "the file servers tell which job of a shared node hammers them") {
  std::vector<Sample> samples = samples_of(plan());
  const Schema io{"job_io",
                  {},
                  "job",
                  {gauge("start_time", "", ""), counter("read_bytes", "", ""),
                   counter("write_bytes", "", ""), counter("operations", "", "")}};
  for (const char* server : {"oss1", "oss2"}) {
    for (uint64_t seq = 1; seq <= 3; ++seq) {
      const std::string start = at(25s) + "000000";
      const std::string more = std::to_string(1000 * seq);
      samples.push_back(
          sample_of({io,
                     {start, "7", more, "1", start, "0", "5", more, start, more, more, more},
                     {"10", "11", "cp.1001"},
                     seq,
                     job_epoch + seq * 30s,
                     server}));
    }
  }
  write("history", samples);
  const Words keys = {"job_id", "filesystem_bytes", "filesystem_operations"};
  CHECK(values({"jobs", "--sort", "filesystem_bytes", "--limit", "2"}, keys) ==
        "10/6014/2 11/10/6000");
  CHECK(values({"jobs", "--sort", "filesystem_operations", "--limit", "1"}) == "11");
  CHECK(values({"query", "job_io", "--job", "10"}, {"producer"}) ==
        "oss1 oss2 oss1 oss2 oss1 oss2");
}

TEST_CASE_METHOD(JobStore, "finding a job reads no samples") {
  write("sqlite", samples_of(plan()));
  const std::string truth = output({"jobs", "--format", "json"}) + output({"job", "1"});
  sql_rows(path, "DELETE FROM jobs; DELETE FROM jobs__rows; DELETE FROM cpustat; DELETE FROM rapl");
  CHECK(output({"jobs", "--format", "json"}) + output({"job", "1"}) == truth);
}

TEST_CASE_METHOD(JobStore,
                 "query --job gives a lone job its own share, and knows arrays and short jobs") {
  SECTION("today's samples") {
    write("history", samples_of(plan()));
  }
  SECTION("released samples") {
    write("sqlite", samples_of(plan(), JobFormat::released));
  }
  // Job 2 has half of n3, and is alone there from 130 s on.
  CHECK(values({"query", "figures", "--job", "2", "--since", at(30s), "--until", at(600s)},
               {"cpu_busy", "memory_used", "power"}) == "25/3.221e+09/-");
  CHECK(output({"query", "meminfo", "--job", "2", "--format", "json"}).empty());
  CHECK(values({"query", "figures", "--job", "1", "--node", "n1", "--since", at(30s)},
               {"cpu_busy", "memory_used", "power"}) == "90/1.074e+10/244");
  CHECK(attempt({"report", "--job", "12", "--output", scratch / "12.html"}).status == 0);
  if (path.ends_with("sqlite")) return;
  const auto rows_of = [&](const std::string& id) {
    return join(parse_json(output(
                    {"query", "cpustat", "--job", id, "--limit", "1", "--format", "json"}))["rows"]
                    .getMemberNames(),
                ",");
  };
  CHECK(rows_of("6_1") == "cpu4");
  CHECK(rows_of("6") == "cpu4,cpu5");
}

TEST_CASE_METHOD(JobStore, "query --job finds a job's CPUs in LDMS's layouts") {
  std::vector<Sample> samples = samples_of({{"7", 0s, 100s, {{"n1", 1}}, 1, 1}});
  std::erase_if(samples, [](const Sample& sample) { return sample.set->name != "jobs"; });
  Schema list{"procstat2", {}, "cpu_list"};
  Schema arrays{"procstat"};
  for (const std::string name : {"user", "system", "idle"})
    list.row_metrics.push_back(counter(name, "jiffies", ""));
  for (const std::string name : {"user", "sys", "idle"})
    arrays.metrics.push_back({"per_core_" + name, Type::u64, Kind::counter, "jiffies", "", 2});
  const bool has_rows = GENERATE(true, false);
  for (uint64_t seq = 1; seq <= 10; ++seq) {
    const std::string all = std::to_string(1000 * seq);
    samples.push_back(sample_of(
        {has_rows ? list : arrays,
         has_rows ? Words{"0", "0", all, all, "0", "0"} : Words{"0", all, "0", "0", all, "0"},
         has_rows ? Words{"cpu0", "cpu1"} : Words(), seq,
         job_epoch + (seq - 1) * job_interval + 1ms, "n1", "7"}));
  }
  write("sqlite", samples);
  CHECK(values({"query", "figures", "--job", "7", "--metric", "cpu_busy"}, {"cpu_busy"}) == "100");
}

}  // namespace
}  // namespace tessera::test
