// tessera query's --rate and --every.
#include "core/base/text.hpp"
#include "core/model/counters.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

TEST_CASE("a decrease is a wrap, a slight step back or a reset") {
  const Metric wide = counter("", "bytes", "");
  const Metric narrow = counter("", "ms", "", Type::u32);
  const Metric jiffies = counter("", "jiffies", "");
  CHECK(growth(wide, 5, 5) == 0);
  CHECK(growth(wide, UINT64_MAX - 1, UINT64_MAX) == 1);
  CHECK(growth(wide, UINT64_MAX, 4) == 5);
  CHECK(growth(wide, 0xffff'fffe, 3) == std::nullopt);
  CHECK(growth(wide, 1000, 999) == std::nullopt);
  CHECK(growth(narrow, 0xffff'fffe, 3) == 5);
  CHECK(growth(narrow, 0x8000'0000, 3) == std::nullopt);
  CHECK(growth(jiffies, 100'000, 99'998) == 0);
  CHECK(growth(jiffies, 90'000'000, 89'950'000) == std::nullopt);
  CHECK(growth(jiffies, 100'000, 12) == std::nullopt);
  CHECK(growth(counter("", "", "", Type::s64), -5, 3) == 8);
  CHECK(growth(counter("", "", "", Type::s64), 3, -5) == std::nullopt);
}

struct Stored {
  void write(const SampleSpec& spec, uint64_t epoch = 1) {
    Sample sample = sample_of(spec);
    SetInfo info = *sample.set;
    info.epoch = epoch;
    sample.set = make_set(info);
    store->write(sample);
  }

  /// Each line as its time in seconds, and all from its job on but the two ids.
  std::string query(Words words) {
    store->commit("c");
    words.insert(words.begin(), {"query", "s", "--store", scratch / "db", "--format", "csv"});
    const Outcome outcome = run_tessera(words);
    CAPTURE(outcome.err);
    REQUIRE(outcome.status == 0);
    Words lines;
    for (const std::string& line : split(outcome.out, '\n')) {
      const Words fields = split(line, ',');
      if (fields.empty() || fields[0] == "producer") continue;
      lines.push_back(fields[0] + "@" + std::to_string(std::stoll(fields[4]) / 1'000'000'000) +
                      fields[5] + ":" + join({fields.begin() + 8, fields.end()}, ","));
    }
    return join(lines, " ");
  }

  Scratch scratch;
  StoreRig store{"sqlite", {"path=" + scratch / "db"}};
  Schema flat{"s", {counter("c", "bytes", ""), gauge("g", "", "")}};
};

TEST_CASE_METHOD(Stored, "no rate spans a reset, a restart, a hole or an absent value") {
  write({flat, {"18446744073709551000", "1"}, {}, 1, 10s});
  write({flat, {"18446744073709551010", "2"}, {}, 2, 12s});
  write({flat, {"5000", "3"}, {}, 3, 13s}, 2);
  write({flat, {"5001", "4"}, {}, 4, 14s}, 2);
  write({flat, {"7", "5"}, {}, 5, 15s}, 2);
  write({flat, {"-", "6"}, {}, 6, 16s}, 2);
  write({flat, {"9", "7"}, {}, 7, 17s}, 2);
  write({flat, {"90", "8"}, {}, 9, 19s}, 2);
  write({flat, {"93", "9"}, {}, 10, 20s}, 2);
  CHECK(query({"--rate"}) == "n1@12:5,2 n1@14:1,4 n1@15:,5 n1@16:,6 n1@17:,7 n1@20:3,9");
  CHECK(query({"--rate", "--last", "2"}) == "n1@17:,7 n1@20:3,9");
  CHECK(query({"--rate", "--limit", "1"}) == "n1@12:5,2");
}

TEST_CASE_METHOD(Stored, "rates follow rows by their labels, and nodes by their names") {
  const Schema table{"s", {}, "disk", {counter("ms", "ms", "", Type::u32)}};
  write({table, {"4294967290", "100"}, {"a", "b"}, 1});
  write({table, {"1000"}, {"a"}, 1, 1s, "n2"});
  write({table, {"130", "7", "4"}, {"b", "new", "a"}, 2});
  write({table, {"1001"}, {"a"}, 2, 2s, "n2"});
  CHECK(query({"--rate"}) == "n1@2:b,30 n1@2:new, n1@2:a,10 n2@2:a,1");
}

TEST_CASE_METHOD(Stored, "a rate across a step of the clock is absent, and all others are there") {
  const Nanos step = GENERATE(Nanos(-5s), -25s, -1h, 5s, 1h, 365 * 24h);
  // The step may come in the first wait, as after a boot, or in the last.
  const uint64_t first_after = GENERATE(2, 3, 9, 17, 18);
  CAPTURE(step.count(), first_after);
  for (uint64_t seq = 1; seq <= 18; ++seq) {
    const Nanos time = 2h + static_cast<int64_t>(seq) * 10s + (seq >= first_after ? step : 0s);
    write({flat, {std::to_string(seq * 70), "1"}, {}, seq, time});
  }
  for (const Words& words : {Words{"--rate"}, Words{"--rate", "--last", "99"}}) {
    const std::string rates = query(words);
    CAPTURE(rates);
    CHECK(split(rates, ' ').size() == 16);
    CHECK(count_of(rates, ":7,1") == 16);
  }
}

TEST_CASE_METHOD(Stored, "two daemons under one name each have their rates") {
  for (uint64_t seq = 1; seq <= 4; ++seq) {
    write({flat, {std::to_string(seq * 3), "1"}, {}, seq}, 1);
    write({flat, {std::to_string(seq * 5), "2"}, {}, seq + 1, static_cast<int64_t>(seq) * 1s}, 2);
  }
  CHECK(query({"--rate"}) == "n1@2:3,1 n1@2:5,2 n1@3:3,1 n1@3:5,2 n1@4:3,1 n1@4:5,2");
}

TEST_CASE_METHOD(Stored, "a set that falls silent holds up no other's rates") {
  for (uint64_t seq = 1; seq <= 2000; ++seq) {
    if (seq <= 2) write({flat, {"0", "1"}, {}, seq, {}, "gone"});
    write({flat, {std::to_string(seq), "1"}, {}, seq});
  }
  CHECK(query({"--rate", "--limit", "3"}) == "gone@2:0,1 n1@2:1,1 n1@3:1,1");
  CHECK(split(query({"--rate"}), ' ').size() == 2000);
}

TEST_CASE_METHOD(Stored, "a step gives the mean of gauges and rates, and the last of counters") {
  write({flat, {"0", "1"}, {}, 1, 60s, "n1", "j"});
  write({flat, {"100", "-"}, {}, 2, 61s, "n1", "j"});
  write({flat, {"100", "2"}, {}, 3, 70s, "n1", "j"});
  write({flat, {"160", "8"}, {}, 4, 190s, "n1", "j"});
  write({flat, {"-", "9"}, {}, 5, 191s, "n1", "k"});
  write({flat, {"5", "-"}, {}, 1, 185s, "n2"});
  CHECK(query({"--every", "1m"}) == "n1@60j:100,1.5 n1@180:160,8.5 n2@180:5,");
  CHECK(query({"--every", "1m", "--last", "2"}) == "n1@180:160,8.5 n2@180:5,");
  // 100 bytes in the ten seconds, though the two rates were 100 and 0.
  CHECK(query({"--every", "1m", "--rate"}) == "n1@60j:10,2 n1@180:0.5,8.5");
  CHECK_THAT(run_tessera({"query", "s", "--store", scratch / "db", "--every", "60"}).err,
             has_text("--every") && has_text("unit"));
}

TEST_CASE_METHOD(Stored, "a step gives the last of a state or a bit mask, and not their mean") {
  const Schema port{"s", {gauge("state", code_unit, "")}};
  write({port, {"1"}, {}, 1, 60s});
  write({port, {"4"}, {}, 2, 61s});
  CHECK(query({"--every", "1m"}) == "n1@60:4");
}

TEST_CASE_METHOD(Stored, "a step gives the least or the greatest of gauges and rates, exactly") {
  write({flat, {"0", "18446744073709551614"}, {}, 1, 10s});
  write({flat, {"5", "18446744073709551615"}, {}, 2, 11s});
  write({flat, {"6", "-"}, {}, 3, 12s});
  write({flat, {"9", "3"}, {}, 4, 13s});
  CHECK(query({"--every", "10s", "--stat", "max"}) == "n1@10:9,18446744073709551615");
  CHECK(query({"--every", "10s", "--stat", "min"}) == "n1@10:9,3");
  CHECK(query({"--every", "10s", "--stat", "max", "--rate", "--metric", "c"}) == "n1@10:5");
  CHECK(query({"--every", "10s", "--stat", "min", "--rate", "--metric", "c"}) == "n1@10:1");
  const Words command = {"query", "s", "--store", scratch / "db", "--stat"};
  const auto with = [&](const Words& more) {
    Words words = command;
    words.insert(words.end(), more.begin(), more.end());
    return run_tessera(words).err;
  };
  CHECK_THAT(with({"max"}), has_text("--stat needs --every"));
  CHECK_THAT(with({"mx", "--every", "1s"}), has_text("no statistic 'mx'"));
}

TEST_CASE_METHOD(Stored, "a metric of unknown kind is named until a later layout says what it is") {
  const Schema pulled{"s", {gauge("c", "", "")}};
  write({pulled, {"10"}, {}, 1, 10s});
  write({pulled, {"12"}, {}, 2, 11s});
  store->commit("c");
  const Words command = {"query", "s", "--store", scratch / "db", "--rate"};
  CHECK_THAT(run_tessera(command).err,
             has_text("no rate is given for c,") && has_text("ldms.pull.counters"));

  write({{"s", {counter("c", "", "")}}, {"50"}, {}, 1, 20s}, 2);
  CHECK(query({"--rate"}) == "n1@11:2");
  CHECK(run_tessera(command).err.empty());
}

TEST_CASE_METHOD(Stored, "a later layout corrects a metric's kind, in either direction") {
  const bool is_counter = GENERATE(true, false);
  const Schema as_counter{"s", {counter("c", "pages", "Help")}};
  const Schema as_gauge{"s", {gauge("c", "pages", "Help")}};
  write({is_counter ? as_gauge : as_counter, {"10"}, {}, 1, 10s});
  write({is_counter ? as_gauge : as_counter, {"12"}, {}, 2, 11s});
  write({is_counter ? as_counter : as_gauge, {"50"}, {}, 1, 20s}, 2);
  // A peer that knows no kinds changes nothing.
  write({{"s", {gauge("c", "pages", "")}}, {"60"}, {}, 1, 30s}, 3);
  CHECK(query({"--rate"}) == (is_counter ? "n1@11:2" : "n1@11:12"));
}

}  // namespace
}  // namespace tessera::test
