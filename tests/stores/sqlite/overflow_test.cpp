// Metrics for which a table has no column left.
#include "tests/stores/sqlite/fixture.hpp"

namespace tessera::test {
namespace {

struct Overflow : SqliteSite {
  /// A sample of "file" whose metrics have names that no other has. Each holds the seq.
  void churn(StoreRig& store, size_t names) {
    const uint64_t seq = ++seqs["churning"];
    store.write({.schema = wide_schema("file", names, fmt::format("job{}_", seq)),
                 .values = Words(names, std::to_string(seq)),
                 .seq = seq,
                 .producer = "churning"});
  }

  std::string query(const Words& flags) const {
    Words words = {"query", "file", "--store", path, "--since", "1970-01-01T00:00:00Z"};
    words.insert(words.end(), flags.begin(), flags.end());
    const Outcome outcome = run_tessera(words);
    CAPTURE(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }
};

TEST_CASE_METHOD(Overflow, "names that come and go cost no node its samples") {
  // The second gives more names than a schema may have.
  const size_t rounds = GENERATE(2, 10);
  for (size_t round = 0; round < rounds; ++round) {
    StoreRig store = open();
    churn(store, 1992);
    store.write({.schema = {"file", {gauge("job1_0", "", ""), gauge("fan", "", "")}},
                 .values = {"5", "1200"},
                 .seq = round + 1,
                 .producer = "good"});
    commit(store);
  }
  const std::vector<Json::Value> samples = parse_json_lines(query({"--format", "json"}));
  REQUIRE(samples.size() == 2 * rounds);
  for (const Json::Value& sample : samples) {
    const Json::Value& values = sample["values"];
    const auto present = std::count_if(values.begin(), values.end(),
                                       [](const Json::Value& value) { return !value.isNull(); });
    const int seq = sample["seq"].asInt();
    if (sample["producer"] == "good") {
      CHECK((present == 2 && values["job1_0"] == 5 && values["fan"] == 1200));
    } else {
      CHECK((present == 1992 && values[fmt::format("job{}_1991", seq)] == seq));
    }
  }
  CHECK_THAT(query({"--format", "csv", "--metric", "fan", "--node", "good"}), has_text(",1200\n"));
  CHECK(rows("SELECT DISTINCT metrics FROM tessera__overflow__file WHERE producer = 'good'") ==
        Words{R"({"fan":1200})"});
}

TEST_CASE_METHOD(Overflow, "values that overflow read back as those in columns do") {
  Metric pair = gauge("pair", "", "", Type::s16);
  pair.length = 2;
  const std::vector<Metric> metrics = {gauge("u", "", ""), gauge("f", "", "", Type::f64),
                                       text("t\"\xff", 20, ""), pair};
  const auto read_back = [&](size_t taken_columns) {
    path = scratch / std::to_string(taken_columns);
    StoreRig store = open();
    const std::vector<Metric> others = wide_schema("", taken_columns, "_").metrics;
    store.write({.schema = {"file", others, "row", others}, .producer = "other"});
    store.write({.schema = {"file", metrics, "row", metrics},
                 .values = {"18446744073709551615",
                            "0.1",
                            "a\"\\\n\x1f\xfe",
                            "-1",
                            "2",  // its own
                            "0",
                            "-inf",
                            "",
                            "-",
                            "3",  // a
                            "-",
                            "-",
                            "-",
                            "-",
                            "-",  // b
                            "7",
                            "-2",
                            "-",
                            "4",
                            "-"},  // c
                 .labels = {"a", "b", "c"}});
    store.write({{"file", {gauge("u", "", "", Type::f64)}}, {"1e300"}, {}, 2});
    commit(store);
    return query({"--format", "csv", "--node", "n1", "--metric", "[a-z]*"});
  };
  const std::string in_columns = read_back(1);
  CHECK_THAT(in_columns, has_text("18446744073709551615"));
  CHECK(read_back(1992) == in_columns);
  CHECK(count("tessera__overflow__file__rows") == 2);
  // The array is then split.
  CHECK(read_back(1988) == in_columns);
}

TEST_CASE_METHOD(Overflow, "what overflows is pruned with its sample, and then its name is too") {
  StoreRig store = open({"max_age=1d"});
  const SampleSpec steady{{"file", {gauge("fan", "", "")}}, {"1200"}};
  churn(store, 1992);
  for (int days = 1; days <= 5; ++days) {
    pass(day + 1s);
    churn(store, 10);
    store.write({steady.schema, steady.values, {}, static_cast<uint64_t>(days)});
    commit(store);
  }
  CHECK(count("file") == 2);
  CHECK(count("tessera__overflow__file") == 2);
  CHECK(count("tessera__overflow_metrics") == 11);
  CHECK_THAT(query({"--format", "json", "--metric", "fan"}), has_text(R"("fan":1200)"));
}

}  // namespace
}  // namespace tessera::test
