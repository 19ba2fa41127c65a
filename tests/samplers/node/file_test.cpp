#include <sys/stat.h>

#include "tests/samplers/node/node_support.hpp"
#include "tests/samplers/node/read_hook.hpp"

namespace tessera::test {
namespace {

TEST_CASE("file reads Cray's pm_counters, each by the first item that matches it") {
  const Scratch root;
  write_files(root, "sys/cray/pm_counters",
              {{"energy", "2178501771 J 1750000000123456 us"},
               {"cpu_energy", "208285642 J"},
               {"power", "451 W 1750000000123456 us"},
               {"freshness", "99"},
               {".hidden", "1"},
               {"folder/inside", "1"}});
  const CapturedLog log;
  SamplerRig rig("file", root.path(),
                 {"files=/sys/cray/pm_counters/*energy kind=counter type=u64,"
                  "/sys/cray/pm_counters/*,/sys/cray/pm_counters/power field=3 name=stamp"});
  const Reading reading = rig.sample();
  CHECK(reading.schema().metrics.size() == 5);
  CHECK(reading("energy") == 2178501771);
  CHECK(reading("cpu_energy") == 208285642);
  CHECK(reading("power") == 451);
  CHECK(reading("freshness") == 99);
  CHECK(reading("stamp") == 1750000000123456);
  CHECK(metric_of(reading, "energy") == Metric{"energy", Type::u64, Kind::counter, "J"});
  CHECK(metric_of(reading, "power") == Metric{"power", Type::s64, Kind::gauge, "W"});
  CHECK(metric_of(reading, "stamp").unit == "us");
  CHECK(metric_of(reading, "freshness").unit.empty());
  check_steady(rig, Opens::each_round);
  CHECK(log.text().empty());
}

TEST_CASE("file takes names, units, kinds and types from its items") {
  const Scratch root;
  write_files(root, "site",
              {{"inlet air", "-21.5 C"}, {"a/level", "1"}, {"b/level", "2"}, {"nr", "10\t0\t30"}});
  const Reading reading =
      SamplerRig("file", root.path(),
                 {"files=/site/inlet air  type=f64 name=inlet unit=celsius kind=constant,"
                  "/site/*/level name=tank_*,/site/nr field=1"})
          .sample();
  CHECK(reading("inlet") == -21.5);
  CHECK(metric_of(reading, "inlet") == Metric{"inlet", Type::f64, Kind::constant, "celsius"});
  CHECK(reading("tank_a_level") == 1);
  CHECK(reading("tank_b_level") == 2);
  CHECK(reading("nr") == 10);
  CHECK(metric_of(reading, "nr").unit.empty());
}

TEST_CASE("file does not take the name of the next value for a unit") {
  const Scratch root;
  write_files(root, "site", {{"pairs", "load 5 temp 7"}, {"keyed", "Free: 5 kB\nUsed: 7 kB"}});
  const Reading reading = SamplerRig("file", root.path(), {"files=/site/* field=2"}).sample();
  CHECK(reading("pairs") == 5);
  CHECK(metric_of(reading, "pairs").unit.empty());
  CHECK(metric_of(reading, "keyed").unit == "kB");
}

TEST_CASE("file reads a number however it was saved") {
  const std::string content = GENERATE("42 W", "42 W\r\n",
                                       "\xEF\xBB\xBF"
                                       "42 W\n",
                                       "\n\n  42\tW  \n\n", "+42 W\n", "042 W\n");
  const Scratch root;
  root.write("value", content);
  const Reading reading = SamplerRig("file", root.path(), {"files=/value"}).sample();
  CHECK(reading("value") == 42);
  CHECK(metric_of(reading, "value").unit == "W");
}

TEST_CASE("file does not guess at a doubtful number") {
  const auto [content, keys, cause] = GENERATE(table<std::string, std::string, std::string>(
      {{"1 234\n", "", "field="},
       {"12 ,5\n", "", "field="},
       {"1\n2\n", "", "field="},
       {"1,234\n", "", "'1,234'"},
       {"21.5\n", "", "f64 takes fractions"},
       {"21,5\n", "type=f64", "such as 21.5"},
       {"nan\n", "type=f64", "'nan'"},
       {"-1\n", "type=u64", "from 0 on"},
       {"1 2\n", "field=3", "'1 2'"},
       {std::string(100'000, '1'), "", "File too large"}}));
  const Scratch root;
  root.write("value", content);
  REQUIRE(chmod((root / "value").c_str(), 0644) == 0);
  const CapturedLog log;
  CHECK(SamplerRig("file", root.path(), {"files=/value " + keys}).sample()("value") == absent);
  CHECK_THAT(log.text(), has_text(cause));
}

TEST_CASE("file follows a file that is late, replaced, or changes its unit") {
  const Scratch root;
  root.write("site/here", "1\n");
  const CapturedLog log;
  SamplerRig rig("file", root.path(), {"files=/site/here,/site/late"});
  CHECK(rig.sample()("late") == absent);
  check_steady(rig, Opens::each_round);
  CHECK_THAT(log.text(), has_text("site/late: No such file"));
  root.replace("site/late", "900 W\n");
  CHECK(metric_of(rig.sample(), "late").unit == "W");
  root.replace("site/late", "2 kW\n");
  const Reading reading = rig.sample();
  CHECK(reading("late") == 2);
  CHECK(reading("here") == 1);
  CHECK(metric_of(reading, "late").unit == "kW");
}

TEST_CASE("file does not join the start of one content to the end of the next") {
  const Scratch root;
  root.write("value", "99");
  SamplerRig rig("file", root.path(), {"files=/value"});
  rig.sample();
  after_next_read([&] { root.write("value", "100"); });
  CHECK(rig.sample()("value") == 99);
  CHECK(rig.sample()("value") == 100);
}

TEST_CASE("file does not publish a line that is half written") {
  const Scratch root;
  const CapturedLog log;
  SamplerRig rig("file", root.path(), {"files=/value"});
  const auto published = [&](const std::string& content) {
    root.write("value", content);
    return rig.sample()("value");
  };
  CHECK(published("1233\n") == 1233);
  CHECK(published("") == absent);
  CHECK(published("12") == absent);
  CHECK(published("1234\n") == 1234);
  // A writer that has stopped ending its lines costs one sample.
  CHECK(published("1235") == absent);
  CHECK(published("1236") == 1236);
}

TEST_CASE("file leaves out, and names, what it cannot use") {
  const Scratch root;
  write_files(root, "site", {{"a/level", "1"}, {"b/level", "2"}});
  REQUIRE(mkfifo((root / "site/pipe").c_str(), 0600) == 0);
  const CapturedLog log;
  const Reading reading =
      SamplerRig("file", root.path(), {"files=/site/*/level name=level,/site/pipe,/none/*"})
          .sample();
  CHECK(reading.schema().metrics.size() == 1);
  CHECK(reading("level") == 1);
  CHECK_THAT(log.text(), has_text("b/level is left out: the name 'level' is taken"));
  CHECK_THAT(log.text(), has_text("no plain file matches " + root / "site/pipe"));
  CHECK_THAT(log.text(), has_text("no plain file matches " + root / "none/*"));
}

TEST_CASE("file refuses a wrong item, and says why") {
  const auto [files, cause] =
      GENERATE(table<std::string, std::string>({{"", "is empty"},
                                                {"power", "absolute path"},
                                                {"/a colour=red", "the keys are"},
                                                {"/a kind=rate", "gauge, counter or constant"},
                                                {"/a type=text", "s64, u64 or f64"},
                                                {"/a field=0", "from 1 on"},
                                                {"/a name=", "1 to 255"},
                                                {"/a name=x name=y", "name is repeated"},
                                                {"/a name=two words", "without blanks"},
                                                {"/a/x,/b/x", "the metric 'x'"}}));
  const Words options = {"files=" + files};
  const Scratch root;
  CHECK_THROWS_AS(SamplerRig("file", root.path(), options), BadOption);
  CHECK_THROWS_WITH(SamplerRig("file", root.path(), options), has_text(cause));
}

TEST_CASE("file refuses more than 4,096 files") {
  const Scratch root;
  for (int i = 0; i < 65; ++i) root.link("site/" + std::to_string(i), ".");
  CHECK_THROWS_WITH(SamplerRig("file", root.path(), {"files=/site/*/*"}).sample(),
                    has_text("limit of 4096"));
}

}  // namespace
}  // namespace tessera::test
