// The key ldms.pull.counters.
#include "tests/e2e/site/checks.hpp"
#include "tests/transport/ldms/peer.hpp"
#include "transport/ldms/counter_pattern.hpp"

namespace tessera::test {
namespace {

/// Returns the metrics that the pattern makes counters, in a schema that LDMS calls "io".
Words counters_by(const std::string& pattern) {
  Schema schema{"io_disks",
                {gauge("reads", "", ""),
                 gauge("rapl:energy", "", ""),
                 text("host", 8, ""),
                 {"size", Type::u64, Kind::constant},
                 gauge("tessera_absent", "", "")},
                "disks",
                {gauge("read2", "", "")}};
  ldms::mark_counters(schema, "io", std::vector{ldms::parse_counter_pattern(pattern)});
  Words names;
  for (const auto& metrics : {schema.metrics, schema.row_metrics}) {
    for (const Metric& metric : metrics) {
      if (metric.kind == Kind::counter) names.push_back(metric.name);
    }
  }
  return names;
}

TEST_CASE("a pattern makes counters of the numbers that it names, and of nothing else") {
  CHECK(counters_by("read*") == Words{"reads", "read2"});
  CHECK(counters_by("io:reads") == Words{"reads"});
  CHECK(counters_by("*_disks:reads") == Words{"reads"});
  CHECK(counters_by("net:reads").empty());
  CHECK(counters_by("*") == Words{"reads", "rapl:energy", "read2"});
  CHECK(counters_by("read[[:digit:]]") == Words{"read2"});
  CHECK(counters_by("io:rapl:energy") == Words{"rapl:energy"});
  CHECK(counters_by("rapl\\:*") == Words{"rapl:energy"});
}

TEST_CASE("a pulled metric that is declared a counter has rates, also in its earlier samples") {
  const Scratch site;
  Daemon node(site, "node");
  Daemon collector(site, "collector");
  site.write("level", "7\n");
  // The kind of the uptime is lost on the way, since LDMS has no place for it.
  serve_ldms(node)
      .sampler("f", fmt::format(R"("plugin": "file", "interval": "100ms", "options": {{"files":
                   ["/proc/uptime field=1 type=f64 kind=counter", "{}"]}})",
                                site / "level"))
      .start();
  pull_ldms(collector.store("sqlite"), ldms_address(node), R"("instances": "*/f")").start();
  REQUIRE(collector.takes_samples("f", 5));
  collector.stop();
  collector.config["ldms"]["pull"][0]["counters"] = parse_json(R"(["file:up*", "other:level"])");
  REQUIRE(collector.start().takes_samples("f", 5));
  collector.stop();

  const auto query = [&](Words words) {
    words.insert(words.begin(),
                 {"query", "file", "--store", collector.database(), "--format", "json"});
    const Outcome outcome = run_tessera(words);
    CAPTURE(outcome.err);
    REQUIRE(outcome.status == 0);
    std::map<int64_t, Json::Value> by_time;
    for (const Json::Value& line : parse_json_lines(outcome.out))
      by_time[line["time_ns"].asInt64()] = line;
    return by_time;
  };
  const auto rates = query({"--rate"});
  std::map<std::string, size_t> rates_by_epoch;
  Json::Value last;
  for (const auto& [time, sample] : query({})) {
    const Json::Value before = std::exchange(last, sample);
    if (before["epoch"] != sample["epoch"]) continue;
    const double growth =
        sample["values"]["uptime"].asDouble() - before["values"]["uptime"].asDouble();
    const double seconds = static_cast<double>(time - before["time_ns"].asInt64()) / 1e9;
    // A wait that is this much longer than the others could hide a step of the clock.
    if (seconds > 0.25 && !rates.contains(time)) continue;
    REQUIRE(rates.contains(time));
    CHECK(std::abs(rates.at(time)["values"]["uptime"].asDouble() - growth / seconds) < 1e-6);
    CHECK(rates.at(time)["values"]["level"].asDouble() == 7);
    ++rates_by_epoch[sample["epoch"].asString()];
  }
  // One epoch was stored before the key was added, and one after.
  CHECK(rates_by_epoch.size() == 2);
}

}  // namespace
}  // namespace tessera::test
