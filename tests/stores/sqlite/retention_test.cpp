// What max_age and max_size delete, when clocks are wrong and when a node floods.
#include "tests/stores/sqlite/fixture.hpp"

namespace tessera::test {
namespace {

Sample seven_disks() {
  return sample_of({.schema = {"disks", {}, "disk", {gauge("reads", "", "")}},
                    .labels = {"a", "b", "c", "d", "e", "f", "g"}});
}

TEST_CASE_METHOD(SqliteSite, "sqlite keeps a node with a wrong clock as long as any other") {
  StoreRig store = open({"max_age=30d"});
  for (int days = 1; days <= 40; ++days) {
    pass(day + 1s);
    note(store, "good", wall_now());
    note(store, "unset", days * day);
    note(store, "ahead", wall_now() + year);
    commit(store);
    for (const char* node : {"good", "unset", "ahead"})
      REQUIRE(notes_of(node) == std::min(days, 30));
  }
  CHECK(rows("SELECT max(time_ns) FROM notes WHERE producer = 'unset'") ==
        Words{std::to_string((40 * day).count())});
  CHECK(evicted == 0);
}

TEST_CASE_METHOD(SqliteSite, "sqlite deletes nothing early or late for its own machine's clock") {
  const Nanos error = GENERATE(as<Nanos>(), year, -year);
  const Nanos lasting = GENERATE(as<Nanos>(), 5s, 3h);
  const std::string meanwhile = GENERATE("nothing", "restart", "reboot");
  CAPTURE(error.count(), lasting.count(), meanwhile);
  std::optional<StoreRig> store;
  const auto start = [&] { store.emplace("sqlite", Words{"path=" + path, "max_age=10d"}); };
  const auto run_for = [&](int days) {
    for (int i = 0; i < days; ++i) {
      pass(day + 1s);
      note(*store, "good", wall_now());
      commit(*store);
    }
  };
  start();
  run_for(10);

  step_wall(error);
  if (meanwhile == "reboot") reboot();
  if (meanwhile != "nothing") start();
  commit(*store);
  pass(lasting);
  commit(*store);
  CHECK(notes_of("good") == 10);
  step_wall(-error);
  if (meanwhile != "nothing") start();
  run_for(5);
  CHECK(rows("SELECT min(seq), max(seq) FROM notes") == Words{"6|15"});
}

TEST_CASE_METHOD(SqliteSite,
                 "sqlite prunes by age in bounded steps, also schemas that fell silent") {
  {
    StoreRig store = open();
    for (Sample old = seven_disks(); old.seq <= 4000; ++old.seq) store->write(old);
    commit(store);
    pass(45min);
    store.write({.schema = *seven_disks().set->schema, .labels = {"new"}, .seq = 4001});
    commit(store);
  }
  pass(30min);
  StoreRig store = open({"max_age=1h"});
  commit(store);
  const int64_t left = count("disks") - 1;
  CHECK((left > 1000 && left < 2000));
  CHECK(rows("SELECT seq FROM disks WHERE seq <= 4000 ORDER BY 1") ==
        rows("SELECT seq FROM disks__rows GROUP BY 1 HAVING count(*) = 7 ORDER BY 1"));
  CHECK(count("disks__rows") == 7 * left + 1);
  commit(store);
  CHECK(count("disks") == 1);
  CHECK(rows("SELECT row_label FROM disks__rows") == Words{"new"});
}

TEST_CASE_METHOD(SqliteSite, "sqlite does not expire a new sample that reuses an old rowid") {
  const std::string emptied_by = GENERATE("max_age", "the site");
  StoreRig store = open({"max_age=1h"});
  for (int i = 0; i < 10; ++i) note(store, "n1", wall_now());
  commit(store);
  pass(59min);
  if (emptied_by == "the site") rows("DELETE FROM notes");
  if (emptied_by == "max_age") pass(2min);
  commit(store);
  REQUIRE(count("notes") == 0);
  note(store, "n1", wall_now());
  commit(store);
  pass(59min);
  commit(store);
  CHECK(count("notes") == 1);
}

TEST_CASE_METHOD(SqliteSite, "sqlite removes the rows of samples that the site deleted") {
  StoreRig store = open({"max_age=1h"});
  for (Sample sample = seven_disks(); sample.seq <= 3; ++sample.seq) store->write(sample);
  commit(store);
  rows("DELETE FROM disks WHERE seq = 2");
  pass(2h);
  commit(store);
  CHECK(count("disks__rows") == 0);
}

TEST_CASE_METHOD(SqliteSite, "sqlite ages samples by timestamp when their arrival is unknown") {
  const std::string change =
      GENERATE("DROP TABLE tessera__arrivals; DROP TABLE tessera__state; PRAGMA user_version = 0",
               "UPDATE notes SET rowid = rowid - 1000000");
  const Nanos error = GENERATE(as<Nanos>(), 0s, year);
  CAPTURE(change, error.count());
  {
    StoreRig store = open();
    for (int hours = 40 * 24; hours > 0; --hours) {
      note(store, "unset", 1h * (1000 - hours));
      note(store, "ahead", wall_now() + year);
      for (const char* node : {"n1", "n2", "n3"}) note(store, node, wall_now());
      if (hours % 24 == 1) commit(store);
      pass(1h);
    }
  }
  rows(change);
  step_wall(error);
  StoreRig store = open({"max_age=30d"});
  const auto check_days_kept = [&](int days) {
    commit(store);
    for (const char* node : {"n1", "unset", "ahead"}) {
      CAPTURE(node, days, notes_of(node));
      CHECK((notes_of(node) >= days * 24 && notes_of(node) < (days + 1) * 24));
    }
  };
  check_days_kept(30);
  pass(20 * day);
  check_days_kept(10);
}

TEST_CASE_METHOD(SqliteSite, "under max_size, a wrong clock neither keeps samples nor loses them") {
  StoreRig store = open({"max_size=1MiB"});
  for (int second = 1; second <= 1000; ++second) {
    note(store, "good", wall_now() + second * 1s, 1000);
    note(store, "unset", second * 1s, 1000);
    note(store, "ahead", wall_now() + year + second * 1s, 1000);
    if (second % 50 == 0) CHECK(commit(store).problem.empty());
  }
  const int64_t kept = notes_of("good");
  CHECK((kept > 200 && kept < 350));
  CHECK(std::abs(notes_of("unset") - kept) <= 1);
  CHECK(std::abs(notes_of("ahead") - kept) <= 1);
  CHECK(evicted == 0);
}

TEST_CASE_METHOD(SqliteSite, "under max_size, a flood goes before anybody's history") {
  const std::string restarts = GENERATE("never", "just before", "meanwhile");
  std::optional<StoreRig> store;
  const auto start = [&] {
    store.emplace("sqlite", Words{"path=" + path, "max_size=2MiB", "max_age=30d"});
  };
  start();
  // Rates are taken over windows of 10 s, and a flood may begin just before one ends.
  const Nanos offset = GENERATE(as<Nanos>(), 0ms, 9900ms, 9970ms);
  CAPTURE(restarts, offset.count());
  Nanos time = wall_now() / 10s * 10s + offset;
  for (int i = 0; i < 200; ++i) {
    for (const char* node : {"n1", "n2", "bad"}) note(*store, node, time += 300ms, 1000);
    if (restarts == "just before" && i == 183) {
      commit(*store);
      start();
    }
  }
  CHECK(commit(*store).problem.empty());

  StoreHealth health;
  for (int i = 1; i <= 10'000; ++i) {
    note(*store, "bad", time += 1ms, 1000);
    if (i % 250 == 0) health = commit(*store);
    if (restarts == "meanwhile" && i % 2500 == 250) start();
  }
  CHECK(notes_of("n1") == 200);
  CHECK(notes_of("n2") == 200);
  CHECK(count("notes WHERE producer = 'bad' AND (seq <= 200 OR seq > 10000)") == 400);
  CHECK(count("notes") + evicted == 10'600);
  CHECK(count("notes") < 2000);
  CHECK_THAT(health.problem, has_text("before max_age, first those of bad"));
}

TEST_CASE_METHOD(SqliteSite, "a flood takes no more than its share of a store that is full") {
  StoreRig store = open({"max_size=4MiB"});
  Nanos time = wall_now();
  for (int second = 1; second <= 500; ++second) {
    time += 1s;
    for (int node = 0; node < 10; ++node) note(store, "n" + std::to_string(node), time, 1000);
    if (second % 20 == 0) commit(store);
  }
  const int64_t history = notes_of("n1");
  REQUIRE(history < 500);
  for (int i = 1; i <= 10'000; ++i) {
    note(store, "n0", time += 1ms, 1000);
    if (i % 200 == 0) commit(store);
  }
  CHECK(notes_of("n1") > history * 8 / 10);
}

TEST_CASE_METHOD(SqliteSite, "a node that is merely large keeps as long a history as the others") {
  StoreRig store = open({"max_size=2MiB"});
  Nanos time = wall_now();
  for (int second = 1; second <= 400; ++second) {
    time += 1s;
    for (int node = 0; node < 3; ++node) note(store, "n" + std::to_string(node), time, 1000);
    for (int set = 0; set < 15; ++set) note(store, "large", time, 1000);
    if (second % 10 == 0) CHECK(commit(store).problem.empty());
  }
  REQUIRE(notes_of("n1") < 400);
  CHECK(notes_of("large") >= 15 * (notes_of("n1") - 1));
  CHECK(evicted == 0);
}

TEST_CASE_METHOD(SqliteSite,
                 "a large node's past flood does not count against it after a restart") {
  std::optional<StoreRig> store;
  const auto start = [&] { store.emplace("sqlite", Words{"path=" + path, "max_size=4MiB"}); };
  Nanos time = wall_now() / 10s * 10s;
  const auto run_for = [&](int seconds) {
    for (int second = 1; second <= seconds; ++second) {
      time += 1s;
      for (int node = 0; node < 3; ++node) note(*store, "n" + std::to_string(node), time, 1000);
      for (int set = 0; set < 15; ++set) note(*store, "large", time, 1000);
      if (second % 10 == 0) commit(*store);
    }
  };
  start();
  run_for(50);
  for (int i = 0; i < 2000; ++i) note(*store, "large", time += 1ms, 1000);
  run_for(30);
  REQUIRE(count("tessera__floods") == 1);
  start();
  run_for(400);
  CHECK(notes_of("large") >= 15 * (notes_of("n1") - 1));
}

TEST_CASE_METHOD(SqliteSite, "a site that deletes the newest rows makes no others look old") {
  const Nanos start = wall_now() - 100 * day;
  {
    StoreRig store = open({"max_age=30d"});
    // The node's clock is far behind, until it is set right.
    for (int i = 0; i < 300; ++i) note(store, "n1", start + i * 1s);
    for (int i = 0; i < 100; ++i) note(store, "n1", wall_now());
    note(store, "bad", wall_now());
    commit(store);
  }
  rows("DELETE FROM notes WHERE producer = 'bad'");
  StoreRig store = open({"max_age=30d"});
  commit(store);
  CHECK(notes_of("n1") == 400);
}

TEST_CASE_METHOD(SqliteSite, "a node's backlog is no flood") {
  StoreRig store = open({"max_size=1MiB"});
  for (const char* node : {"first", "late"}) {
    for (int second = 1; second <= 1500; ++second) {
      note(store, node, second * 1s, 1000);
      if (second % 100 == 0) commit(store);
    }
  }
  CHECK(notes_of("first") == 0);
  CHECK(evicted == 0);
}

}  // namespace
}  // namespace tessera::test
