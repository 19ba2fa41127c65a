// Damage to a history store costs only what it hits, and is reported.
#include <filesystem>
#include <fstream>

#include "core/base/files.hpp"
#include "stores/readers.hpp"
#include "stores/sqlite/database.hpp"
#include "tests/stores/history/fixture.hpp"

namespace tessera::test {
namespace {

/// Two nodes, each with an hour on each of two days.
struct TwoDays : HistorySite {
  TwoDays() {
    for (const char* node : {"n1", "n2"}) copy_in(meter(node, midnight - 1h, 2h));
  }

  void overwrite(const std::string& file, std::streamoff from, size_t bytes) const {
    std::fstream(path + "/" + file, std::ios::in | std::ios::out).seekp(from)
        << std::string(bytes, 'x');
  }
  bool reports(StoreRig& store, const std::string& text) {
    return settles(store, [&](const StoreHealth& health) {
      return health.problem.find(text) != std::string::npos;
    });
  }
  size_t hourly_count() const { return ask({{"meter"}, {}, false, 1h}).samples.size(); }
};

TEST_CASE_METHOD(TwoDays, "a damaged block of history costs only itself") {
  const std::string change =
      GENERATE("data = substr(data, 2)", "data = zeroblob(length(data))", "samples = 1");
  sql_rows(path + "/raw/2025-12-25.db", "UPDATE blocks SET " + change + " WHERE node = 'n1'");
  const Outcome outcome = run_tessera({"query", "meter", "--store", path, "--format", "json"});
  CHECK(outcome.status == 1);
  CHECK(parse_json_lines(outcome.out).size() == 180);
  CHECK_THAT(outcome.err,
             has_text("raw/2025-12-25.db is damaged: the meter of n1 from 2025-12-25T00:00"));

  StoreRig store = open();
  CHECK(reports(store, "raw/2025-12-25.db is damaged"));
  // The hour is rewritten, and its rollups still stand for what was lost.
  append(store, meter("n1", midnight, 10min));
  finish_hours(store);
  const Answers answers = ask({{"meter"}});
  CHECK(answers.samples.size() == 190);
  CHECK(answers.has_met_damage);
  CHECK(ask({{"meter", {midnight}, HostList("n1")}, {}, false, 1h})
            .samples.at(0)
            .cells()
            .as_double(1) == 29.5);
}

TEST_CASE_METHOD(TwoDays, "a damaged file of history costs only itself, and writing goes on") {
  const std::string file = "raw/2025-12-25.db";
  const int way = GENERATE(0, 1, 2, 3, 4);
  CAPTURE(way);
  if (way == 0) overwrite(file, 0, 100);
  if (way == 1) overwrite(file, 4096, 16'384);
  if (way == 4) sql_rows(path + "/" + file, "PRAGMA user_version = 3");
  if (way == 2 || way == 3) std::filesystem::resize_file(path + "/" + file, way == 2 ? 0 : 5000);
  const Answers answers = ask({{"meter"}});
  CHECK(answers.samples.size() == 120);
  CHECK_THAT(answers.notes, has_text(file + " is damaged"));
  CHECK(hourly_count() == 4);

  StoreRig store = open();
  append(store, meter("n1", midnight + 2h, 10min));
  finish_hours(store);
  CHECK(count("meter") == 130);
  CHECK(reports(store, "2025-12-25.damaged1.db is damaged"));
  std::filesystem::remove(path + "/raw/2025-12-25.damaged1.db");
  CHECK(settles(store, [](const StoreHealth& health) { return health.problem.empty(); }));
}

TEST_CASE_METHOD(TwoDays, "raw samples stand in for damaged rollups") {
  sql_rows(path + "/1h/2025-12-24.db", "UPDATE blocks SET data = 'x' WHERE node = 'n1'");
  overwrite("1h/2025-12-25.db", 0, 100);
  const Answers answers = ask({{"meter"}, {}, false, 1h});
  REQUIRE(answers.samples.size() == 4);
  for (const Sample& step : answers.samples) CHECK(step.cells().as_double(1) == 29.5);
  CHECK_THAT(answers.notes,
             has_text("1h/2025-12-24.db is damaged") && has_text("1h/2025-12-25.db is damaged"));
}

TEST_CASE_METHOD(TwoDays, "damage that the figures' threads meet counts for the whole query") {
  overwrite("1h/2025-12-25.db", 0, 100);
  const auto reader = stores::open_reader({.location = path, .note = [](const std::string&) {}});
  REQUIRE(!reader->has_met_damage());
  REQUIRE(reader->read_figure_rollups({}, 1h, [](const analysis::Rollup&) {}));
  CHECK(reader->has_met_damage());
}

TEST_CASE_METHOD(TwoDays, "history makes deleted rollups again, and takes back single files") {
  const std::string day_file = "/raw/2025-12-24.db";
  std::filesystem::copy_file(path + day_file, scratch / "good.db");
  // The index now lacks a block.
  sql_rows(path + day_file,
           "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = sql || ' WHERE 0' WHERE "
           "name = 'blocks_by_hour'");
  sql_rows(path + day_file, "REINDEX");
  sql_rows(
      path + day_file,
      "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, ' WHERE 0', '')");
  CHECK(run_tessera({"backup", path, scratch / "backup"}).status == 1);
  std::filesystem::remove(path + "/5m/2025-12-25.db");
  {
    StoreRig store = open();
    CHECK(reports(store, "the index lacks it"));
    std::filesystem::rename(scratch / "good.db", path + day_file);
    CHECK(settles(store, [](const StoreHealth& health) { return health.problem.empty(); }));
    finish_hours(store);
  }
  CHECK(number_in("5m/2025-12-25.db", "SELECT count(DISTINCT node) FROM blocks") == 2);

  const std::string old = std::exchange(path, scratch / "new");
  copy_in(meter("n1", midnight + day, 1min));
  std::filesystem::copy_file(old + day_file, path + day_file);
  CHECK(count("meter") == 121);
  StoreRig store = open();
  CHECK(settles(store, [&](const StoreHealth&) { return files("1h").size() == 2; }));
  CHECK(count("meter") == 121);
}

TEST_CASE_METHOD(TwoDays, "a backup that replaces a file in use does not get that one's -wal") {
  const std::string day_file = path + "/raw/2025-12-25.db";
  std::filesystem::copy_file(day_file, scratch / "good.db");
  {
    StoreRig store = open();
    append(store, meter("n3", midnight, 1h));
    finish_hours(store);
    REQUIRE(std::filesystem::file_size(day_file + "-wal") > 0);
    std::filesystem::rename(scratch / "good.db", day_file);
  }
  CHECK_FALSE(path_exists(day_file + "-wal"));
  const Answers answers = ask({{"meter"}});
  CHECK(answers.samples.size() == 240);
  CHECK_FALSE(answers.has_met_damage);
}

TEST_CASE_METHOD(TwoDays, "the backup of a damaged file has the commits in its -wal") {
  const std::string name = "raw/2025-12-25.db";
  const sqlite::Database held(path + "/" + name, SQLITE_OPEN_READWRITE);
  // The index then has entries that it should not.
  held.execute(
      "DELETE FROM blocks WHERE node = 'n1'; PRAGMA writable_schema = ON; UPDATE sqlite_master SET "
      "sql = sql || ' WHERE 0' WHERE name = 'blocks_by_hour'");
  const Outcome outcome = run_tessera({"backup", path, scratch / "backup"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, has_text(name + " is damaged; it was copied as it is"));
  path = scratch / "backup";
  CHECK(number_in(name, "SELECT count(*) FROM blocks WHERE node = 'n1'") == 0);
}

TEST_CASE_METHOD(TwoDays, "a lost head of history costs only unfinished hours") {
  overwrite("head.db", 0, 100);
  const Answers answers = ask({{"meter"}});
  CHECK(answers.samples.size() == 240);
  CHECK_THAT(answers.notes, has_text("head.db is damaged"));

  StoreRig store = open();
  append(store, meter("n3", midnight + 2h, 10min));
  CHECK(reports(store, "head.damaged.db is damaged"));
  CHECK(count("meter") == 250);
}

TEST_CASE_METHOD(TwoDays, "history takes over what a damaged head still holds") {
  {
    StoreRig store = open();
    append(store, meter("n3", midnight + 2h, 10min));
    append(store, meter("n4", midnight + 2h, 10min));
  }
  sql_rows(path + "/head.db", "UPDATE fresh SET data = 'x' WHERE id = (SELECT max(id) FROM fresh)");
  CHECK_THAT(ask({{"meter"}}).notes, has_text("the samples of n4 from 2025-12-25T02:05"));
  const int64_t page =
      number_in("head.db", "SELECT rootpage FROM sqlite_master WHERE name = 'pending'");
  overwrite("head.db", (page - 1) * 4096, 4096);
  {
    StoreRig store = open();
    CHECK_THROWS_WITH(append(store, meter("n5", midnight, 1min)), has_text("will be replaced"));
  }
  const StoreRig store = open();
  const Answers answers = ask({{"meter"}});
  CHECK(answers.samples.size() == 255);
  CHECK(!answers.has_met_damage);
}

TEST_CASE_METHOD(TwoDays, "a backup of a running history store holds all that the store did") {
  StoreRig store = open();
  append(store, meter("n3", midnight + 2h, 10min));
  const std::string backup = scratch / "backup";
  REQUIRE(run_tessera({"backup", path, backup}).status == 0);
  CHECK(run_tessera({"backup", path, backup}).status == 2);
  const Samples all = ask({{"meter"}}).samples;
  REQUIRE(all.size() == 250);
  CHECK(first_difference(test::ask(backup, {{"meter"}}).samples, all).empty());
  CHECK(StoreRig("history", {"path=" + backup})->cursor() == "c");

  overwrite("1h/2025-12-25.db", 0, 100);
  const Outcome outcome = run_tessera({"backup", path, scratch / "second"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, has_text("1h/2025-12-25.db"));
  CHECK(test::ask(scratch / "second", {{"meter"}}).samples.size() == 250);
}

}  // namespace
}  // namespace tessera::test
