// Retention, wrong clocks, full disks and lost data.
#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/stores/clickhouse/shards.hpp"

namespace tessera::test {
namespace {

constexpr const char* small_drops = "<max_partition_size_to_drop>5000</max_partition_size_to_drop>";

/// The time of the first call, so that a test's dates agree even across midnight.
Nanos now() {
  static const Nanos start = wall_now();
  return start;
}

SampleSpec cpus_of(const std::string& node, Nanos time, uint64_t seq = 1) {
  return {{"cpus", {counter("ctxt", "", "")}, "cpu", {counter("user", "", "")}},
          {"1", "2"},
          {"cpu0"},
          seq,
          time,
          node};
}

/// Adds samples of 20 nodes with plain SQL, whose seq is their age in days.
void import_old_day(const Shards& shards, int days, int count = 20) {
  for (const std::string table : {"cpus", "cpus__rows"}) {
    for (const int shard : {1, 2}) {
      shards.sql(fmt::format("INSERT INTO tessera.{}__local (producer, epoch, seq, time_ns) SELECT "
                             "concat('n', toString(number % 20)), toString(rand64()), {}, {} "
                             "FROM numbers({})",
                             table, days, (now() - days * 24h).count(), count / 2),
                 shard);
    }
  }
}

/// VALUE|COUNT for each value of the column, or just "differ" if the two tables disagree.
Words count_by(const Shards& shards, const std::string& column) {
  const auto counts = [&](const char* table) {
    return shards.sql(fmt::format("SELECT {0}, count() FROM tessera.{1} GROUP BY {0} ORDER BY {0}",
                                  column, table));
  };
  return counts("cpus") == counts("cpus__rows") ? counts("cpus") : Words{"differ"};
}

std::string partition_count(const Shards& shards, int shard) {
  return shards
      .sql("SELECT uniqExact(partition) FROM system.parts WHERE active AND table LIKE 'cpus%'",
           shard)
      .at(0);
}

}  // namespace

TEST_CASE("days that another program wrote are dropped from every shard by their dates") {
  NEED_CLICKHOUSE();
  const Shards shards;
  store_all(shards.options(), {cpus_of("n0", now(), 1)});
  for (const int days : {2, 5, 6}) import_old_day(shards, days);
  // The released store kept no arrivals.
  for (const int shard : {1, 2})
    shards.sql("DROP TABLE IF EXISTS tessera.tessera__arrivals", shard);
  shards.sql(
      "CREATE TABLE tessera.own (day UInt8) ENGINE = MergeTree PARTITION BY day ORDER BY day");
  shards.sql("INSERT INTO tessera.own VALUES (1)");
  store_all(shards.options({"max_age=3d"}), {});
  CHECK(count_by(shards, "seq") == Words{"1|1", "2|20"});
  CHECK(shards.sql("SELECT * FROM tessera.own") == Words{"1"});
}

TEST_CASE("samples of a node with a wrong clock are kept as long as the others, and no longer") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const Words all = {"ahead|1", "behind|1", "good|1", "unset|1"};
  const Nanos start = steady_now();
  store_all(shards.options({"max_age=3s"}),
            {cpus_of("good", now()), cpus_of("unset", 1min), cpus_of("behind", now() - 400 * 24h),
             cpus_of("ahead", now() + 365 * 24h)});
  store_all(shards.options({"max_age=30d"}), {});
  CHECK(count_by(shards, "producer") == all);

  StoreRig store("clickhouse", shards.options({"max_age=3s"}));
  REQUIRE(commits_until(store, [&] { return count_by(shards, "producer") != all; }));
  CHECK(steady_now() - start > 3s);
  CHECK(commits_until(store, [&] { return count_by(shards, "producer").empty(); }));
  CHECK(store->health().problem.empty());
}

TEST_CASE("a node whose clock is behind keeps no other node's old samples") {
  NEED_CLICKHOUSE();
  const Shards shards;
  store_all(shards.options(), {cpus_of("good", now())});
  import_old_day(shards, 5);
  store_all(shards.options(), {cpus_of("it's behind", now() - 5 * 24h)});
  store_all(shards.options({"max_age=3d"}), {});
  CHECK(eventually([&] { return count_by(shards, "seq") == Words{"1|2"}; }));
}

TEST_CASE("a collector whose clock is wrong deletes nothing early, then or later") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const Nanos error = GENERATE(Nanos(365 * 24h), 1h - now());
  store_all(shards.options(), {cpus_of("n0", now())});
  import_old_day(shards, 2);
  const Scratch site;
  site.write("shift", {reinterpret_cast<const char*>(&error), sizeof error});
  Daemon daemon(site, "collector");
  add_store(daemon, shards).trial("trial", "100ms", option("label", "x"));
  daemon.config["stores"][0]["options"]["max_age"] = "30d";
  daemon.start({preload({"wall_step"}), "WALL_STEP_FILE=" + (site / "shift")});
  const auto count_trials = [&] {
    return count_of(shards.query({"trial", "--format", "json"}).out, "\n");
  };
  REQUIRE(eventually([&] { return count_trials() > 0; }));
  daemon.stop();
  const size_t trials = count_trials();
  store_all(shards.options({"max_age=30d"}), {});
  CHECK(count_by(shards, "seq") == Words{"1|1", "2|20"});
  CHECK(count_trials() == trials);
}

TEST_CASE("a long backlog is stored, but a jumping clock cannot create unlimited partitions") {
  NEED_CLICKHOUSE();
  const Shards shards;
  StoreRig store("clickhouse", shards.options());
  size_t rejected = 0;
  for (int day = 0; day < 200; ++day) {
    const SampleSpec wild{{"flat", {gauge("x", "", "")}}, {"1"}, {}, 1, day * 7 * 24h, "wild"};
    try {
      store.write(wild);
    } catch (const Rejected& cause) {
      if (rejected++ == 0) CHECK_THAT(cause.what(), has_text("node 'wild'"));
    }
    if (day < 60) store.write({wild.schema, {"1"}, {}, 1, now() - day * 24h, "late"});
  }
  store->commit("c");
  CHECK(rejected == 184);
  CHECK(shards.sql(
            "SELECT producer, count() FROM tessera.flat GROUP BY producer ORDER BY producer") ==
        Words{"late|60", "wild|16"});
}

TEST_CASE("a day that is too large for the server to drop is deleted, or the store says why not") {
  NEED_CLICKHOUSE();
  const Shards shards(small_drops);
  store_all(shards.options(), {cpus_of("n0", now())});
  import_old_day(shards, 5, 4000);
  const std::string day = std::to_string((now() - 5 * 24h) / 24h);
  REQUIRE_THROWS_WITH(shards.sql("ALTER TABLE tessera.cpus__local DROP PARTITION " + day),
                      has_text("was not dropped"));
  // Newer releases drop it at once, when the statement lifts the limit.
  const bool is_old =
      shards.sql("SELECT count() FROM system.settings WHERE name = 'max_partition_size_to_drop'") ==
      Words{"0"};

  shards.sql("SYSTEM STOP MERGES", 2);
  StoreRig store("clickhouse", shards.options({"max_age=16s"}));
  if (is_old) {
    CHECK(commits_until(store, [&] { return !store->health().problem.empty(); }));
    CHECK_THAT(store->health().problem, has_text(shards.url(2) + " does not finish deleting"));
  }
  shards.sql("SYSTEM START MERGES", 2);
  CHECK(commits_until(store, [&] {
    return count_by(shards, "seq") == Words{"1|1"} && store->health().problem.empty() &&
           std::stoi(partition_count(shards, 1)) + std::stoi(partition_count(shards, 2)) == 1;
  }));
}

TEST_CASE("the store tells when a server's disk will be full") {
  NEED_CLICKHOUSE();
  const Shards shards;
  if (shards.sql("EXISTS TABLE system.disks") == Words{"1"}) {
    SKIP_TEST("chDB has a system.disks of its own");
  }
  // This stands in for the table of newer releases. The backups' disk has room, and does not count.
  shards.sql("CREATE TABLE system.disks (path String, free_space UInt64) ENGINE = Memory");
  shards.sql(fmt::format("INSERT INTO system.disks VALUES ('{}', 500000), ('/backups/', 1e15)",
                         shards.folder / "server1/data/"));
  const Words options = shards.options({"urls=" + shards.url(1), "cluster=", "max_age=30s"});
  StoreRig store("clickhouse", options, "", shards.folder / "state");
  const Nanos start = steady_now();
  // One sample is used again and again, or a busy machine could not keep the pace.
  constexpr size_t values = 64;
  Sample sample = sample_of({wide_schema("s", values), Words(values, "0"), {}, 0});
  uint64_t noise = 1;
  const auto grows_until_told = [&] {
    // Each commit makes a part, so they come no more often than the daemon's.
    if (steady_now() - start < static_cast<int64_t>(sample.seq) * 5ms + 500ms) return false;
    // About 100 kB a second, that cannot be compressed.
    for (const int64_t due = (steady_now() - start) / 5ms; std::cmp_less(sample.seq, due);) {
      for (size_t cell = 0; cell < values; ++cell)
        sample.words[cell] = noise = noise * 6'364'136'223'846'793'005U + 1;
      ++sample.seq;
      sample.time = now();
      store->write(sample);
    }
    store->commit("c");
    return store->health().full_in.has_value();
  };
  CHECK(eventually(grows_until_told, 90s));
  CHECK(steady_now() - start > 8s);
  CHECK(store->health().full_in < 30s);

  // Under another name, as in another process, it has only the file to go by.
  StoreRig restarted("clickhouse", options, "restarted", shards.folder / "state");
  restarted->commit("c");
  CHECK(restarted->health().full_in.has_value());
}

TEST_CASE("a database that is emptied, removed or restored under a store is noticed") {
  NEED_CLICKHOUSE();
  Shards shards;
  const std::string harm = GENERATE("none", "emptied", "removed", "restored");
  CAPTURE(harm);
  uint64_t seq = 0;
  const auto run_store = [&] {
    StoreRig store("clickhouse", shards.options({"urls=" + shards.url(1), "cluster="}), harm);
    store.write(cpus_of("n0", now(), ++seq));
    store->commit("c");
    store->commit("c");
    return store->health().problem;
  };
  CHECK(run_store().empty());
  if (harm == "restored") {
    shards.kill(1);
    run({"cp", "-a", shards.folder / "server1/data", shards.folder / "backup"});
    shards.start(1);
  }
  CHECK(run_store().empty());

  if (harm == "none") shards.sql("OPTIMIZE TABLE tessera.cpus");
  if (harm == "emptied") shards.sql("TRUNCATE TABLE tessera.cpus");
  if (harm == "removed") shards.sql("DROP DATABASE tessera");
  if (harm == "restored") {
    shards.kill(1);
    shards.folder.remove("server1/data");
    run({"mv", shards.folder / "backup", shards.folder / "server1/data"});
    shards.start(1);
  }
  const std::string problem = run_store();
  CHECK(problem.empty() == (harm == "none"));
  if (harm != "none") CHECK_THAT(problem, has_text("table 'cpus' of database tessera has lost"));
  CHECK(shards.sql("SELECT max(seq) FROM tessera.cpus") == Words{"3"});
}

TEST_CASE("status fails when a table is emptied under a running daemon, which keeps storing") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const Scratch site;
  Daemon daemon(site, "n0");
  add_store(daemon, shards).trial("trial", "100ms", option("label", "x"));
  daemon.config["stores"][0]["options"]["max_age"] = "30s";
  daemon.config["stores"][0]["options"]["commit_every"] = "250ms";
  daemon.start();
  const auto stored = [&] {
    return count_of(shards.query({"trial", "--format", "json"}).out, "\n");
  };
  const auto has_samples = [&](size_t count) {
    return eventually([&] { return stored() > count; });
  };
  REQUIRE(has_samples(40));
  // All of those may have come in the first commit. The store lists the table before its second.
  REQUIRE(has_samples(stored()));
  CHECK(daemon.health("sinks", "clickhouse")["detail"].asString().empty());
  for (const int shard : {1, 2}) shards.sql("TRUNCATE TABLE tessera.trial__local", shard);
  CHECK(eventually([&] {
    const Outcome status = daemon.tessera({"status"});
    return status.status == 1 && count_of(status.out + status.err, "has lost samples") > 0;
  }));
  CHECK(has_samples(40));
}

}  // namespace tessera::test
