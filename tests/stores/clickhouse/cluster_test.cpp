// Replicas, servers that lose their data, codecs, and the tables of the last release.
#include <list>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/stores/clickhouse/shards.hpp"

namespace tessera::test {
namespace {

Schema cpus(const Words& row_metrics = {"user"}) {
  Schema schema{"cpus", {}, "cpu"};
  for (const std::string& name : row_metrics) schema.row_metrics.push_back(counter(name, "", ""));
  return schema;
}

/// The first value that SQL gives, or "none" if the server refuses it.
std::string value_of(const Shards& shards, const std::string& sql, int server) try {
  return shards.sql(sql, server).at(0);
} catch (const std::runtime_error&) {
  return "none";
}

/// Whether servers 1 and 2 together give this sum, and so do their replicas.
bool all_replicas_have(const Shards& shards, const std::string& sum, uint64_t expected) {
  Words values;
  for (const int server : {1, 2, 3, 4}) values.push_back(value_of(shards, "SELECT " + sum, server));
  return values[0] == values[2] && values[1] == values[3] && values[0] != "none" &&
         values[1] != "none" && std::stoull(values[0]) + std::stoull(values[1]) == expected;
}

bool status_says(Daemon& daemon, const std::string& text) {
  return eventually(
      [&] {
        const Outcome status = daemon.tessera({"status"});
        return status.status == 1 && count_of(status.out + status.err, text) > 0;
      },
      120s);
}

/// What the last release made for the schema cpus().
void make_released_tables(const Shards& shards, int shard) {
  const auto sql = [&](const std::string& statement) { shards.sql(statement, shard); };
  sql("CREATE DATABASE tessera");
  sql(
      fmt::format("CREATE VIEW tessera.tessera__format AS SELECT toUInt32(1) AS version, 'site' AS "
                  "cluster_name, '{:032}' AS server_id",
                  shard));
  sql("CREATE TABLE tessera.tessera__changes (number UInt64, schema_name String, table_name "
      "String, row_name String, column_name String, metric String, element Nullable(Int64), type "
      "String, text_bytes UInt32, kind String, unit String, help String) ENGINE = MergeTree ORDER "
      "BY number");
  sql("INSERT INTO tessera.tessera__changes VALUES (1, 'cpus', 'cpus', 'cpu', '', '', NULL, '', 0, "
      "'', '', ''), (2, 'cpus', 'cpus__rows', '', 'user', 'user', NULL, 'u64', 0, 'counter', '', "
      "'')");
  for (const bool of_rows : {false, true}) {
    const std::string table = of_rows ? "cpus__rows" : "cpus";
    const std::string columns = fmt::format(
        "(producer String, set_name String, epoch String, seq UInt64, time_ns Int64, job_id "
        "Nullable(String), {})",
        of_rows ? "row_label String, row_index UInt64, user Nullable(UInt64)"
                : "component_id Nullable(UInt64), app_id Nullable(UInt64), row_count UInt64");
    sql(
        fmt::format("CREATE TABLE tessera.{}__local {} ENGINE = ReplacingMergeTree PARTITION BY "
                    "intDiv(time_ns, 86400000000000) ORDER BY (intDiv(time_ns, 600000000000), "
                    "producer, set_name, time_ns, epoch, seq{})",
                    table, columns, of_rows ? ", row_index" : ""));
    sql(
        fmt::format("CREATE TABLE tessera.{0} {1} ENGINE = Distributed('site', 'tessera', "
                    "'{0}__local', cityHash64(producer))",
                    table, columns));
    sql(
        fmt::format("INSERT INTO tessera.{}__local VALUES ('old{}', 'cpus', '00000000000000ab', 1, "
                    "1000000000, NULL, {})",
                    table, shard, of_rows ? "'cpu0', 0, 4711" : "NULL, NULL, 1"));
  }
}

}  // namespace

TEST_CASE("the last release's tables are read, written and widened") {
  NEED_CLICKHOUSE();
  const Shards shards;
  for (const int shard : {1, 2}) make_released_tables(shards, shard);
  CHECK(count_of(shards.query({"cpus"}).out, "4711") == 2);
  StoreRig store("clickhouse", shards.options());
  for (const SampleSpec& sample : from_all_nodes({cpus({"user", "idle"}), {"4711", "4712"}, {"c"}}))
    store.write(sample);
  store->commit("c");
  CHECK(store->health().problem.empty());
  const std::string all = shards.query({"cpus"}).out;
  CHECK(count_of(all, "4711") == 22);
  CHECK(count_of(all, "4712") == 20);
  CHECK(shards.sql("SELECT count(user), count(idle) FROM tessera.cpus__rows") == Words{"22|20"});
  CHECK(shards.sql("SELECT min(indexed_since_ns) > 0 FROM tessera.tessera__job_index", 2) ==
        Words{"1"});
}

TEST_CASE("counters take little room on a server that has codecs") {
  NEED_CLICKHOUSE();
  const Shards shards;
  if (shards.sql("EXISTS TABLE system.codecs") != Words{"1"})
    SKIP_TEST("a server with codecs is for scripts/test --full");
  StoreRig store("clickhouse", shards.options({"urls=" + shards.url(1), "cluster="}));
  store.write({cpus(), {"1"}, {"cpu0"}});
  Words labels;
  for (int cpu = 0; cpu < 100; ++cpu) labels.push_back(fmt::format("cpu{}", cpu));
  // The second column is added to a table that exists.
  Sample sample = sample_of({cpus({"user", "idle"}), Words(200, "0"), labels, 2});
  for (; sample.seq < 502; ++sample.seq, sample.time += 1s) {
    for (uint64_t cell = 0; cell < 200; ++cell) sample.words[cell] += cell * cell * 7919 % 1000;
    store->write(sample);
  }
  store->commit("c");
  const Words bytes = shards.sql(
      "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'cpus__rows'");
  CHECK(std::stod(bytes.at(0)) / 100'000 < 0.2);
}

TEST_CASE("status names a shard that came back empty while no collector ran") {
  NEED_CLICKHOUSE();
  Shards shards;
  store_all(shards.options(), from_all_nodes({cpus(), {"1"}, {"cpu0"}}));
  shards.replace_disk(1);
  // Whichever collector makes the tables again, all of them can tell.
  store_all(shards.options(), {});
  const Scratch site;
  Daemon daemon(site, "n0");
  add_store(daemon, shards).trial("trial", "100ms", option("label", "x"));
  daemon.config["stores"][0]["options"]["max_age"] = "30s";
  daemon.start();
  REQUIRE(status_says(daemon, shards.url(1) + " came back empty"));
  const auto detail = [&] { return daemon.health("sinks", "clickhouse")["detail"].asString(); };
  CHECK_THAT(detail(), !has_text(shards.url(2)));
  CHECK(eventually([&] { return !shards.query({"trial"}).out.empty(); }));

  for (const int shard : {1, 2}) shards.sql("TRUNCATE TABLE tessera.tessera__servers", shard);
  CHECK(eventually([&] { return detail().empty(); }));
}

TEST_CASE("a replica is killed under load, and every sample is stored once on each") {
  NEED_REPLICAS();
  Shards shards("", Replicas::two);
  const Scratch site;
  Daemon collector(site, "collector");
  add_store(collector.listen(), shards);
  collector.start();
  std::list<Daemon> nodes;
  const auto add_node = [&](const std::string& name, int values) {
    nodes.emplace_back(site, name)
        .forward({collector.address()})
        .trial("trial", "10ms", option("label", name) + fmt::format(R"("values": {})", values))
        .start();
  };
  const auto has = [&](const std::string& condition, int server) {
    const std::string sql = "SELECT count() > 50 FROM tessera.trial__local WHERE " + condition;
    return eventually([&] { return value_of(shards, sql, server) == "1"; }, 120s);
  };
  for (const std::string name : {"n0", "n1", "n3"}) add_node(name, 2);
  REQUIRE((has("1", 3) && has("1", 4)));
  // A server that dies while it makes a table leaves a replica for the administrator to drop. So
  // the health sets must have their tables first: the last of a node's, and the collector's own.
  for (const std::string rows :
       {"tessera_producers__rows WHERE producer = 'n3'", "tessera_peers__rows"}) {
    const std::string sql = "SELECT count() > 0 FROM tessera." + rows;
    REQUIRE(eventually([&] { return value_of(shards, sql, 1) == "1"; }, 120s));
  }

  // This is the server that takes the inserts. The new node needs a new column meanwhile.
  shards.kill(1);
  const uint64_t seq = nodes.front().latest_seq("trial");
  add_node("n2", 3);
  for (const int server : {2, 3}) REQUIRE(has(fmt::format("seq > {}", seq), server));
  REQUIRE(eventually(
      [&] { return value_of(shards, "SELECT count(v2) > 0 FROM tessera.trial", 2) == "1"; }, 120s));
  REQUIRE(status_says(collector, "a replica is away"));
  CHECK_THAT(collector.health("sinks", "clickhouse")["detail"].asString(), has_text(shards.url(1)));
  CHECK(shards.query({"trial"}, shards.url(2)).status == 0);

  // The manual's step for a server that died during a table's first insert, as this one may have.
  shards.folder.write("server1/data/flags/force_restore_data", "");
  shards.start(1);
  REQUIRE(eventually([&] { return collector.tessera({"status"}).status == 0; }, 120s));
  uint64_t total = 0;
  std::map<std::string, uint64_t> last_seqs;
  for (const Daemon& node : nodes)
    total += last_seqs[node.config["producer"].asString()] = pause_sampler(node, "trial");
  for (const std::string table : {"trial", "trial__rows"}) {
    const std::string count = fmt::format("count() FROM tessera.{}__local FINAL", table);
    REQUIRE(eventually([&] { return all_replicas_have(shards, count, total); }, 120s));
  }
  for (const auto& [name, last_seq] : last_seqs) require_trial_samples(shards, name, last_seq);
  CHECK(shards.sql("SELECT count(v2) FROM tessera.trial FINAL") ==
        Words{std::to_string(last_seqs["n2"])});
}

TEST_CASE("a replica that has not loaded a table is left out, and catches up once it has") {
  NEED_REPLICAS();
  const Shards shards("", Replicas::two);
  const auto all_have = [&](uint64_t count) {
    const std::string sum = "count(user) FROM tessera.cpus__rows__local";
    return eventually([&] { return all_replicas_have(shards, sum, count); }, 120s);
  };
  store_all(shards.options(), from_all_nodes({cpus(), {"1"}, {"cpu0"}}));
  REQUIRE(all_have(20));

  // Its files stay, as when the server could not load it at its start.
  shards.sql("DETACH TABLE tessera.cpus__rows__local", 1);
  StoreRig store("clickhouse", shards.options());
  CHECK_THAT(store->health().problem,
             has_text("a replica is away") && has_text(shards.url(1) + ": HTTP 500: Code: 117"));
  // Another shard's server would give about half of these to the replica that refuses them.
  for (uint64_t seq = 2; seq <= 11; ++seq) {
    for (const SampleSpec& sample :
         from_all_nodes({cpus({"user", "idle"}), {"1", "2"}, {"c"}, seq}))
      store.write(sample);
    store->commit("c");
  }

  shards.sql("ATTACH TABLE tessera.cpus__rows__local", 1);
  CHECK(commits_until(store, [&] { return store->health().problem.empty(); }));
  CHECK(all_have(220));

  // The last replica of a shard is not left out.
  for (const int server : {1, 3}) shards.sql("DETACH TABLE tessera.cpus__rows__local", server);
  CHECK_THROWS_WITH(store_all(shards.options(), {}), has_text("Code: 117"));
}

TEST_CASE("replicas delete together, warn of lag, and fill one that has lost its disk") {
  NEED_REPLICAS();
  Shards shards("", Replicas::two);
  const auto all_have = [&](uint64_t count) {
    const std::string sum = "count(user) FROM tessera.cpus__rows__local";
    return eventually([&] { return all_replicas_have(shards, sum, count); }, 120s);
  };
  const Nanos now = wall_now();
  store_all(shards.options(), from_all_nodes({cpus(), {"1"}, {"cpu0"}, 1, now}));
  for (const int server : {1, 2}) {
    shards.sql(fmt::format("INSERT INTO tessera.cpus__rows__local (time_ns, user) VALUES ({}, 1)",
                           (now - 5 * 24h).count()),
               server);
  }
  REQUIRE(all_have(22));
  store_all(shards.options({"max_age=3d"}), {});
  REQUIRE(all_have(20));
  CHECK(shards.query({"cpus"}, shards.url(3)).err.empty());

  shards.sql("SYSTEM STOP FETCHES", 3);
  store_all(shards.options(), from_all_nodes({cpus({"user", "idle"}), {"1", "2"}, {"c"}, 2, now}));
  CHECK(eventually([&] {
    return count_of(shards.query({"cpus"}, shards.url(3)).err, "replica 'r3' lacks rows") == 1;
  }));
  // A user who may change settings is sent to the other replica.
  const Outcome fresh =
      run_tessera({"query", "cpus", "--store", shards.url(3), "--format", "json"},
                  {"TESSERA_CLICKHOUSE_CREDENTIALS=" + shards.folder / "credentials"});
  CHECK(parse_json_lines(fresh.out).size() == 40);

  shards.replace_disk(3);
  StoreRig store("clickhouse", shards.options());
  CHECK_THAT(store->health().problem,
             has_text(shards.url(3) + " came back empty") && has_text("SYSTEM DROP REPLICA"));
  CHECK(all_have(40));

  for (const int server : {2, 4}) shards.kill(server);
  CHECK_THROWS_WITH(store_all(shards.options(), {}),
                    has_text(shards.url(2)) && has_text(shards.url(4)));
}

TEST_CASE("replicas that would not copy each other are refused with the cause") {
  NEED_REPLICAS();
  Shards shards("", Replicas::two);
  const auto open = [&](const Words& changed) { store_all(shards.options(changed), {}); };
  CHECK_THROWS_WITH(open({"urls=" + shards.url(1) + "," + shards.url(2)}),
                    has_text("list every replica"));
  make_released_tables(shards, 1);
  CHECK_THROWS_WITH(open({}), has_text("convert it to ReplicatedReplacingMergeTree"));

  const std::string config = slurp(shards.folder / "server3/config.xml");
  const auto open_with = [&](const std::string& old_text, const std::string& new_text) {
    shards.kill(3);
    shards.folder.write(
        "server3/config.xml",
        std::string(config).replace(config.find(old_text), old_text.size(), new_text));
    shards.start(3);
    open({});
  };
  CHECK_THROWS_WITH(open_with("<shard>s1</shard>", ""), has_text("has no macro 'shard'"));
  CHECK_THROWS_WITH(open_with(">s1<", ">s2<"), has_text("groups it with other servers"));
  CHECK_THROWS_WITH(open_with(">r3<", ">r1<"), has_text("the same macros"));
}

}  // namespace tessera::test
