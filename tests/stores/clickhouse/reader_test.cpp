#include <json/reader.h>

#include <cstdlib>

#include "core/base/text.hpp"
#include "stores/readers.hpp"
#include "tests/stores/clickhouse/shards.hpp"

namespace tessera::test {
namespace {

Schema cpus() {
  return {"cpus", {counter("ctxt", "", "")}, "cpu", {counter("user", "", ""), gauge("hz", "", "")}};
}

/// The same samples in both engines.
struct Both {
  void write(const SampleSpec& spec) { write(sample_of(spec)); }
  void write(const Sample& sample) {
    sqlite->write(sample);
    clickhouse->write(sample);
  }
  void commit() {
    sqlite->commit("c");
    clickhouse->commit("c");
  }

  /// Requires the same output from both, and returns it.
  std::string same(Words words, const std::string& format = "json") {
    words.insert(words.end(), {"--format", format});
    const Outcome got = shards.query(words);
    words.insert(words.begin(), {"query", "--store", path});
    const Outcome expected = run_tessera(words);
    CAPTURE(join(words, " "), got.err, got.out.substr(0, 2000), expected.out.substr(0, 2000));
    REQUIRE(expected.status == 0);
    REQUIRE(got.status == 0);
    REQUIRE(bool{got.out == expected.out});
    REQUIRE(got.err == expected.err);
    return got.out;
  }

  size_t count(const Words& words) {
    const std::string lines = same(words);
    return std::count(lines.begin(), lines.end(), '\n');
  }

  std::unique_ptr<analysis::Reader> open() const {
    return stores::open_reader({shards.url(2), shards.folder / "reader-credentials"});
  }

  Shards shards;
  std::string path = shards.folder / "metrics.db";
  StoreRig sqlite{"sqlite", {"path=" + path}};
  StoreRig clickhouse{"clickhouse", shards.options()};
};

}  // namespace

TEST_CASE("query prints every type and name as it does from sqlite") {
  NEED_CLICKHOUSE();
  Both both;
  Schema types{"types"};
  for (const Type type : {Type::u64, Type::s64, Type::f64, Type::u32, Type::u16, Type::u8,
                          Type::s32, Type::s16, Type::s8, Type::f32}) {
    types.metrics.push_back(gauge(name_of(type), "", "", type));
  }
  types.metrics.push_back({"array", Type::s16, Kind::gauge, "", "", 2});
  types.metrics.push_back(text("word", 8, ""));
  both.write({types,
              {"18446744073709551615", "-9223372036854775808", "0.1", "4294967295", "65535", "255",
               "-2147483648", "-32768", "-128", "0.25", "-1", "-", ""}});
  both.write({types, {"-", "0", "nan", "-", "-", "-", "-", "-", "-", "-inf"}, {}, 2});
  // Another layout of the name, with clashes of type, unit and length, comes in the same commit.
  both.write({{"types",
               {gauge("u64", "", "", Type::f64),
                gauge("u8", "B", ""),
                text("word", 300, ""),
                {"array", Type::s64, Kind::gauge, "", "", 3}}},
              {"1.5", "256", std::string(300, 'w'), "1", "2", "3"},
              {},
              3});

  const Words texts = {"it's",
                       "a\"b",
                       "back\\slash\\",
                       "`tick`",
                       "<script>alert(1)</script>",
                       "a,b",
                       "\x1b[31mred",
                       "two\nlines",
                       "'); DROP TABLE x; --",
                       "\xff\xfe",
                       "größe"};
  Schema odd{"it's `odd`\\/..", {}, "<b>", {text("echo", 64, "it's \\")}};
  Words names = {"irq.24#0",
                 "irq.24",
                 "irq",
                 "irq.null",
                 "Active(anon)",
                 "active(anon)",
                 "producer",
                 "_part",
                 "0",
                 "600000000000",
                 "NULL",
                 "count()",
                 "min(time_ns)",
                 "cityHash64(producer)",
                 "intDiv(time_ns, 600000000000)",
                 "*",
                 "row_count",
                 std::string(255, '#'),
                 std::string(254, '#')};
  names.insert(names.end(), texts.begin(), texts.end());
  Words values;
  for (const std::string& name : names) {
    odd.metrics.push_back(gauge(name, "", ""));
    values.push_back(std::to_string(100 + values.size()));
  }
  values.insert(values.end(), texts.begin(), texts.end());
  for (const std::string& word : texts) both.write({odd, values, texts, 1, 1s, word, word});
  for (const std::string name :
       {"tessera", "tessera__changes", "types__rows", "types__local", "Types"}) {
    both.write({{name, {gauge("x", "", "")}, "row", {gauge("y", "", "")}}, {"1", "2"}, {"r"}});
  }
  both.commit();

  for (const std::string format : {"json", "csv"}) {
    both.same({}, format);
    CHECK_THAT(both.same({"types"}, format), has_text("18446744073709551615"));
    CHECK_THAT(both.same({odd.name}, format), has_text("alert(1)"));
  }
  for (const std::string name :
       {"tessera", "tessera__changes", "types__rows", "types__local", "Types"}) {
    CHECK(both.count({name}) == 1);
  }
  CHECK(both.count({odd.name, "--node", "it's,back\\slash\\,`tick`", "--row", "it's"}) == 3);
}

TEST_CASE("a layout that is wider than a table can be is read back exactly") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const std::vector<Metric> kinds = {counter("u", "k B", ""),
                                     gauge("s", "", "", Type::s8),
                                     gauge("f", "", "", Type::f32),
                                     text("t", 8, ""),
                                     {"a", Type::f64, Kind::gauge, "", "", 3}};
  Schema wide{"wide", kinds, "row", kinds};
  for (auto* metrics : {&wide.metrics, &wide.row_metrics}) {
    for (const Metric& metric : wide_schema("", 2000).metrics) metrics->push_back(metric);
  }
  Words values = {"18446744073709551615", "-128", "0.25", "a,'b", "0.1", "-", "-inf"};
  values.resize(2007, "5");
  values.insert(values.end(), {"-", "0", "nan", "", "-", "-", "-"});
  Schema narrow{"wide", {kinds[0], {"a", Type::f64, Kind::gauge, "", "", 1}}};
  store_all(shards.options(), {{wide, values, {"r"}}, {narrow, {"3", "4"}, {}, 2}});

  const Outcome outcome = shards.query({"wide", "--metric", "u,s,f,t,a,m1999", "--format", "csv"});
  CAPTURE(outcome.err);
  CHECK_THAT(outcome.out,
             has_text(R"(,r,18446744073709551615,0.1,,-inf,0.25,5,-128,"a,'b",,,,,,0,"",)"
                      "\n"));
  const auto samples = parse_json_lines(shards.query({"wide", "--format", "json"}).out);
  REQUIRE(samples.size() == 2);
  CHECK(samples[0]["values"].size() == 2005);
  CHECK(samples[0]["values"]["a"][0] == 0.1);
  CHECK(samples[0]["rows"]["r"]["s"] == 0);
  CHECK(samples[1]["values"] == parse_json(R"({"u": 3, "a": [4]})"));
}

TEST_CASE("query filters and pages as it does from sqlite, and counts repeats once") {
  NEED_CLICKHOUSE();
  Both both;
  const Schema jobs{"jobs", {gauge("job_count", "", "")}, "job", {text("cpus", 16, "")}};
  const auto write_all = [&] {
    for (uint64_t node = 0; node < 12; ++node) {
      const std::string name = fmt::format("n'{:02}", node);
      Sample sample = sample_of({cpus(),
                                 {"0", "1", "2", "3", "-", "5", "6"},
                                 {"cpu9", "cpu1", "cpu10"},
                                 1,
                                 0s,
                                 name,
                                 node == 3 ? "42" : ""});
      for (; sample.seq <= 250; ++sample.seq) {
        sample.time = 1'700'000'000s + sample.seq * 7s;
        sample.words[0] = sample.words[1] = sample.seq * 100 + node;
        both.write(sample);
      }
    }
    both.write({cpus(), {"1"}, {}, 1, 0s, "early"});
    both.write({cpus(), {"1", "2"}, {"cpu0"}, 1, 4'000'000'000s, "late"});
    both.write({jobs, {"1", "1"}, {"42"}, 1, 1'700'000'100s, "n'05"});
    both.commit();
  };
  both.shards.sql("SYSTEM STOP MERGES", 1);
  both.shards.sql("SYSTEM STOP MERGES", 2);
  write_all();
  write_all();
  REQUIRE(both.shards.sql("SELECT count() FROM tessera.cpus") == Words{"6004"});

  CHECK(both.count({"cpus"}) == 3002);
  both.same({"cpus"}, "csv");
  CHECK(both.count({"cpus", "--last", "2500"}) == 2500);
  CHECK(both.count({"cpus", "--rate"}) == 12 * 249);
  CHECK(both.count({"cpus", "--limit", "3", "--metric", "ctxt"}) == 3);
  CHECK(both.count({"cpus", "--node", "n'[02-04]", "--since", "1700000007", "--until",
                    "1700000700"}) == 297);
  CHECK(both.count({"cpus", "--set", "c*", "--row", "cpu1*", "--metric", "user"}) == 3000);
  CHECK(both.count({"cpus", "--job", "42"}) == 250 + 8);
  CHECK(both.count({"cpus", "--node", "none"}) == 0);
  CHECK_THAT(both.same({"cpus", "--last", "1"}), has_text("n'11"));
  CHECK(both.count({"cpus", "--last", "1", "--node", "late"}) == 1);
  CHECK(both.count({"cpus", "--since", "1800000000", "--until", "1800000001"}) == 0);
}

TEST_CASE("the reader gives ids and progress, follows new columns, and misses no shard") {
  NEED_CLICKHOUSE();
  Both both;
  const Schema plain{"plain", {gauge("a", "", "")}};
  for (uint64_t seq = 1; seq <= 3000; ++seq) {
    both.clickhouse.write({.schema = plain,
                           .values = {"1"},
                           .seq = seq,
                           .producer = fmt::format("n{}", seq % 10),
                           .component_id = seq == 1 ? std::optional(UINT64_MAX) : std::nullopt,
                           .app_id = seq == 1 ? 7U : 0U});
  }
  both.commit();
  const auto reader = both.open();
  std::vector<double> shares;
  const analysis::Selection all{.schema = "plain"};
  const auto progress = [&](double share) { shares.push_back(share); };
  std::vector<Sample> samples;
  reader->read(all,
               {[&](Sample& sample) {
                  if (samples.empty()) {
                    both.write({{"plain", {gauge("b", "", "")}}, {"5"}, {}, 1, 2999500ms, "late"});
                    both.write({plain, {"1"}, {}, 2, 5000s, "late"});
                    both.commit();
                  }
                  samples.push_back(std::move(sample));
                  return true;
                },
                {},
                progress});
  REQUIRE(samples.size() == 3001);
  CHECK(samples[0].set->producer.component_id == UINT64_MAX);
  CHECK(samples[0].app_id == 7);
  CHECK(!samples[1].set->producer.component_id);
  CHECK(samples[1].app_id == 0);
  REQUIRE(samples[2999].set->schema->metrics.size() == 2);
  CHECK(!samples[2999].cells().has(0));
  CHECK(samples[2999].cells().as_unsigned(1) == 5);
  CHECK(std::is_sorted(shares.begin(), shares.end()));
  CHECK(shares.back() == Approx(0.95).margin(0.05));

  const auto kill_shard = [&](Sample& /*sample*/) {
    both.shards.kill(1);
    return true;
  };
  CHECK_THROWS_WITH(reader->read(all, {kill_shard}), has_text("onnection"));

  // A profile may tell the server to answer without a shard.
  std::string users = slurp(both.shards.folder / "users.xml");
  const std::string setting = "<readonly>1</readonly>";
  users.replace(users.find(setting), setting.size(),
                "<skip_unavailable_shards>1</skip_unavailable_shards>");
  both.shards.kill(2);
  both.shards.folder.write("users.xml", users);
  both.shards.start(2);
  CHECK_THROWS_WITH(both.open()->schemas(), has_text("onnection"));
}

TEST_CASE("many rows come in pages, and a sample that has lost some is not shown") {
  NEED_CLICKHOUSE();
  Both both;
  // With texts that may be this long, a page holds about 1,000 rows.
  Schema wordy{"wordy", {}, "row"};
  for (int i = 0; i < 8; ++i) wordy.row_metrics.push_back(text(fmt::format("t{}", i), 4096, ""));
  Words labels(250);
  for (size_t row = 0; row < labels.size(); ++row)
    labels[row] = std::to_string(labels.size() - row);
  Sample sample = sample_of({wordy, {"first"}, labels});
  for (; sample.seq <= 6; ++sample.seq) both.write(sample);
  both.write({cpus(), {"1", "2"}, {"cpu0"}});
  both.write({cpus(), {"1", "2"}, {"cpu0"}, 2, 25h});
  both.commit();
  CHECK(both.count({"wordy"}) == 6);
  CHECK(both.count({"wordy", "--last", "5"}) == 5);

  for (const int shard : {1, 2})
    both.shards.sql("ALTER TABLE tessera.cpus__rows__local DROP PARTITION 0", shard);
  const Outcome outcome = both.shards.query({"cpus", "--format", "json"});
  CHECK(parse_json(outcome.out)["seq"] == 2);
  CHECK_THAT(outcome.err, has_text("1 samples of 'cpus' were left out"));
}

}  // namespace tessera::test
