#include <sys/stat.h>

#include <future>
#include <latch>
#include <list>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/stores/clickhouse/shards.hpp"

namespace tessera::test {
namespace {

Schema memory() {
  return {"memory", {gauge("MemFree", "kB", "Unused")}};
}

Schema cpus() {
  return {"cpus", {counter("ctxt", "", "")}, "cpu", {counter("user", "", "")}};
}

}  // namespace

TEST_CASE("tables are made and widened, and plain SQL gets exact values") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const bool clustered = GENERATE(true, false);
  const Words options =
      clustered ? shards.options() : shards.options({"urls=" + shards.url(1), "cluster="});
  const Schema first{
      "odd.set",
      {counter("rx_bytes#eth0", "B", "Received"), gauge("Active(anon)", "", "", Type::s8)}};
  const Schema second{"odd.set",
                      {counter("irq.24#0", "", ""),
                       counter("irq_24#0", "", ""),
                       gauge("seq", "", ""),
                       gauge("_part", "", ""),
                       gauge("Active(anon)", "", "", Type::f32),
                       {"a", Type::u16, Kind::gauge, "", "", 2}}};
  const SampleSpec full{.schema = first,
                        .values = {"18446744073709551615", "-128"},
                        .job_id = "7",
                        .component_id = 0,
                        .app_id = 9};
  store_all(options, {full});
  store_all(options, {full,
                      {second, {"1", "2", "3", "4", "0.5", "-", "65535"}, {}, 2},
                      {cpus(), {"5", "6", "-"}, {"cpu9", "cpu10"}}});

  CHECK(
      shards.sql("SELECT * FROM (SELECT seq, epoch, job_id, component_id, app_id, `rx_bytes#eth0`, "
                 "`Active(anon)`, "
                 "`irq_24#0_2`, `irq_24#0`, seq_2, m__part, `Active(anon)_2`, `a[0]`, `a[1]` "
                 "FROM tessera.odd_set FINAL) ORDER BY seq") ==
      Words{"1|00000000000000ab|7|0|9|18446744073709551615|-128|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
            "2|00000000000000ab|NULL|NULL|NULL|NULL|NULL|1|2|3|4|0.5|NULL|65535"});
  CHECK(shards.sql("SELECT row_label, user FROM tessera.cpus__rows ORDER BY row_index") ==
        Words{"cpu9|6", "cpu10|NULL"});
  CHECK(shards.sql("SELECT * FROM tessera.tessera__schemas ORDER BY schema_name") ==
        Words{"cpus|cpus|cpu", "odd.set|odd_set|"});
  CHECK(shards.sql("SELECT * FROM tessera.tessera__metrics WHERE metric = 'rx_bytes#eth0'") ==
        Words{"odd_set|rx_bytes#eth0|rx_bytes#eth0|NULL|u64|0|counter|B|Received"});
  CHECK(shards.sql("SELECT version FROM tessera.tessera__format") == Words{"1"});
}

TEST_CASE("what cannot be held is rejected, and the rest is stored") {
  NEED_CLICKHOUSE();
  const Shards shards;
  StoreRig store("clickhouse", shards.options());
  Schema wide_rows = memory();
  wide_rows.row_name = "thing";
  wide_rows.row_metrics = wide_schema("", 14'001).metrics;
  CHECK_THROWS_AS(store.write({wide_schema("wide", 14'001)}), Rejected);
  CHECK_THROWS_AS(store.write({wide_rows}), Rejected);
  CHECK(shards.sql("SELECT count() FROM tessera.tessera__changes") == Words{"0"});
  CHECK_THROWS_AS(store.write({memory(), {"2"}, {}, 2, -1ns}), Rejected);
  store.write({memory(), {"1"}});
  store->commit("c");
  CHECK(shards.sql("SELECT MemFree FROM tessera.memory") == Words{"1"});
}

TEST_CASE("names that come and go fill a table, and yet all samples are stored and found") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const std::string stem(140, 'x');
  const auto names_of = [&](int round) { return fmt::format("{}{:02}_", stem, round); };
  StoreRig store("clickhouse", shards.options());
  // Each round takes 14 KB of the table's 64 KiB of names.
  for (int round = 1; round <= 7; ++round) {
    store.write({wide_schema("file", 100, names_of(round)),
                 Words(100, std::to_string(round)),
                 {},
                 static_cast<uint64_t>(round),
                 {},
                 "churner"});
  }
  store.write({wide_schema("file", 100, names_of(99)), {"7"}, {}, 1, 8s, "other"});
  store.write({wide_schema("file", 1, names_of(1)), {"8"}, {}, 2, 9s, "other"});
  store->commit("c");

  const std::vector<Json::Value> all =
      parse_json_lines(shards.query({"file", "--format", "json"}).out);
  REQUIRE(all.size() == 9);
  for (int round = 1; round <= 7; ++round) {
    const Json::Value& values = all[round - 1]["values"];
    CHECK(std::count(values.begin(), values.end(), Json::Value(round)) == 100);
    CHECK(values[names_of(round) + "99"] == round);
  }
  CHECK(all[7]["values"][names_of(99) + "0"] == 7);
  CHECK(all[8]["values"][names_of(1) + "0"] == 8);
  const Words lines =
      split(shards.query({"file", "--metric", names_of(6) + "5", "--format", "csv"}).out, '\n');
  REQUIRE(lines.size() == 11);
  CHECK(lines[0].ends_with("06_5"));
  CHECK(lines[6].ends_with(",6"));
  CHECK(lines[7].ends_with(","));
  CHECK(shards.sql(fmt::format("SELECT _overflow_values[indexOf(_overflow_names, '{}0')] "
                               "FROM tessera.file WHERE time_ns = 8000000000",
                               names_of(99))) == Words{"7"});
}

TEST_CASE("a table that the site made is used if it fits, and named in the store's health if not") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const std::string good_key = "ORDER BY (producer, set_name, epoch, seq)";
  const std::string by_day = "PARTITION BY intDiv(time_ns, 86400000000000) ";
  const auto [column, clauses, problem] =
      GENERATE_COPY(table<std::string, std::string, std::string>(
          {{"MemFree Nullable(UInt64)", by_day + good_key, ""},
           {"MemFree UInt32", by_day + good_key, "the site's column 'MemFree'"},
           {"note String", by_day + "ORDER BY producer", "needs set_name in its sorting key"},
           {"note String", "PARTITION BY seq " + good_key, "needs PARTITION BY"}}));
  for (const int shard : {1, 2}) {
    shards.sql("CREATE DATABASE tessera", shard);
    const std::string columns =
        "(time_ns Int64, producer String, set_name String, epoch String, seq UInt64, job_id "
        "Nullable(String), component_id Nullable(UInt64), app_id Nullable(UInt64), row_count "
        "UInt64, " +
        column + ")";
    shards.sql(
        "CREATE TABLE tessera.memory__local " + columns + " ENGINE = ReplacingMergeTree " + clauses,
        shard);
    shards.sql("CREATE TABLE tessera.memory " + columns +
                   " ENGINE = Distributed(site, tessera, memory__local, cityHash64(producer))",
               shard);
  }
  StoreRig store("clickhouse", shards.options());
  for (const SampleSpec& sample : from_all_nodes({memory(), {"12345"}})) store.write(sample);
  store->commit("c");
  CAPTURE(column, clauses);
  CHECK(count_of(shards.query({"memory"}).out, "12345") == 20);
  CHECK(shards.sql("SELECT count() FROM tessera.memory") ==
        Words{problem.starts_with("needs") ? "0" : "20"});
  if (problem.empty()) {
    CHECK(store->health().problem.empty());
    CHECK(shards.sql("SELECT sum(MemFree) FROM tessera.memory") == Words{"246900"});
  } else {
    CHECK_THAT(store->health().problem, has_text(problem));
  }
}

TEST_CASE("options are checked without asking a server") {
  const Scratch folder;
  const Library library(build_path("lib/tessera/clickhouse.so"));
  const auto check = [&](const Words& options) {
    check_store(library, "clickhouse", parse_settings(library.info(), options));
  };
  const std::string url = "https://" + free_address();
  const std::string urls = "urls=" + url;
  CHECK_NOTHROW(check({urls}));
  CHECK_NOTHROW(check({"urls=http://[::1]/,http://[::1]:8123", "cluster=c"}));
  CHECK_THROWS_WITH(check({"urls=127.0.0.1:8123"}), has_text("begins with http"));
  CHECK_THROWS_WITH(check({"urls=http://127.0.0.1:81234"}), has_text("port"));
  CHECK_THROWS_WITH(check({urls + "," + url}), has_text("need option 'cluster'"));
  CHECK_THROWS_WITH(check({urls + "," + url + "/", "cluster=c"}), has_text("the same server"));
  CHECK_THROWS_WITH(check({urls, "database="}), has_text("'database' is empty"));
  CHECK_THROWS_WITH(check({urls, "ca_file=" + folder / "ca"}), has_text(folder / "ca"));
  CHECK_THROWS_WITH(check({urls, "credentials_file=" + folder / "key"}), has_text(folder / "key"));
  CHECK_THROWS_WITH(check({urls, "schemas=meminfo"}), has_text("schemas"));
}

TEST_CASE("a long backlog is sent before its commit") {
  NEED_CLICKHOUSE();
  const Shards shards;
  StoreRig store("clickhouse", shards.options());
  Sample sample = sample_of({{"notes", {text("note", 4096, "")}}, {std::string(4096, 'x')}});
  for (; sample.seq <= 2500; ++sample.seq) store->write(sample);
  CHECK(std::stoi(shards.sql("SELECT count() FROM tessera.notes").at(0)) > 1500);
  store->commit("c");
  CHECK(shards.sql("SELECT count() FROM tessera.notes") == Words{"2500"});
}

TEST_CASE("a shard that is behind, or new, gets its tables and columns") {
  NEED_CLICKHOUSE();
  Shards shards;
  const int shard = GENERATE(1, 2);
  store_all(shards.options(), from_all_nodes({cpus(), {"1", "2"}, {"cpu0"}}));
  store_all(shards.options(), from_all_nodes({memory(), {"1"}}));

  shards.sql("ALTER TABLE tessera.memory__local DROP COLUMN MemFree", shard);
  store_all(shards.options(), from_all_nodes({memory(), {"2"}, {}, 2}));
  CHECK(shards.sql("SELECT sum(MemFree) FROM tessera.memory WHERE seq = 2") == Words{"40"});

  shards.kill(shard);
  CHECK_THROWS_WITH(store_all(shards.options(), {}), has_text(shards.url(shard)));
  shards.folder.remove(fmt::format("server{}/data", shard));
  shards.start(shard);
  const Schema clashing{"memory", {gauge("MemFree", "B", "")}};
  store_all(shards.options(), from_all_nodes({clashing, {"3"}, {}, 3}));
  CHECK(shards.sql("SELECT count(MemFree), sum(MemFree_2) FROM tessera.memory WHERE seq = 3",
                   shard) == Words{"0|60"});
  CHECK(shards.sql("SELECT count() FROM tessera.cpus__rows__local", shard) == Words{"0"});
  CHECK(shards.sql("SELECT count() > 0 FROM tessera.memory__local", shard) == Words{"1"});
}

TEST_CASE("stores that widen a table at once never share a column that they should not") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const std::vector<Metric> forms = {gauge("", "B", ""), gauge("", "kB", ""),
                                     gauge("", "B", "", Type::f64)};
  constexpr uint64_t rounds = 5;
  std::latch start(std::ssize(forms));
  const auto collect = [&](size_t index) {
    // The order of the servers differs, too.
    const Words options = index == 1
                              ? shards.options({"urls=" + shards.url(2) + "," + shards.url(1)})
                              : shards.options();
    start.arrive_and_wait();
    for (uint64_t round = 1; round <= rounds; ++round) {
      Metric metric = forms[index];
      metric.name = fmt::format("m{}", round);
      const auto samples =
          from_all_nodes({{"race", {metric}}, {std::to_string(index)}, {}, 10 * round + index});
      store_all(options, samples);
    }
  };
  std::vector<std::future<void>> collectors(forms.size());
  for (size_t i = 0; i < forms.size(); ++i)
    collectors[i] = std::async(std::launch::async, collect, i);
  for (std::future<void>& collector : collectors) collector.get();

  const Words columns =
      shards.sql("SELECT column_name, metric, unit, type FROM tessera.tessera__metrics");
  REQUIRE(columns.size() == rounds * forms.size());
  for (const std::string& line : columns) {
    const Words column = split(line, '|');
    const int index = column[3] == "f64" ? 2 : column[2] == "kB" ? 1 : 0;
    CHECK(shards.sql(fmt::format("SELECT seq, {0}, uniqExact(producer) FROM tessera.race "
                                 "WHERE {0} IS NOT NULL GROUP BY seq, {0}",
                                 column[0])) ==
          Words{fmt::format("{0}{1}|{1}|20", column[1].substr(1), index)});
  }
}

TEST_CASE("servers that do not fit the configuration are refused with the cause") {
  NEED_CLICKHOUSE();
  const Shards shards;
  const auto open = [&](const Words& changed) {
    store_all(shards.options(changed), {{memory(), {"1"}}});
  };
  const std::string first = "urls=" + shards.url(1);
  CHECK_THROWS_WITH(open({"cluster="}), has_text("need option 'cluster'"));
  CHECK_THROWS_WITH(open({"cluster=other"}), has_text("knows no cluster 'other'"));
  CHECK_THROWS_WITH(open({first}), has_text("list every shard"));
  open({});
  CHECK_THROWS_WITH(open({first + "," + shards.url(1)}), has_text("the same server"));
  CHECK_THROWS_WITH(open({first, "cluster="}), has_text("was made for cluster 'site'"));

  shards.sql("ALTER TABLE tessera.memory MODIFY COLUMN MemFree Nullable(Float64)");
  CHECK_THROWS_WITH(open({}), has_text("must be Nullable(UInt64)"));
  CHECK_THAT(shards.query({"memory"}).err, has_text("must be Nullable(UInt64)"));

  shards.sql(
      "INSERT INTO tessera.tessera__changes SELECT number, schema_name, table_name, row_name, "
      "column_name, metric, element, type, text_bytes, kind, 'B', help "
      "FROM tessera.tessera__changes WHERE metric = 'MemFree'",
      2);
  CHECK_THROWS_WITH(open({}), has_text("column 'MemFree' of table 'memory' two meanings"));

  shards.sql("CREATE DATABASE future");
  shards.sql("CREATE VIEW future.tessera__format AS SELECT 2 AS version");
  CHECK_THROWS_WITH(
      open({"database=future", "credentials_file=" + shards.folder / "admin-credentials"}),
      has_text("newer release"));
  CHECK(shards.sql("SHOW TABLES FROM future") == Words{"tessera__format"});
}

TEST_CASE("HTTPS is verified, and a password is needed but never shown") {
  NEED_CLICKHOUSE();
  if (uses_chdb()) SKIP_TEST("chDB has no HTTPS");
  const Shards shards;
  const std::string secure = shards.url(1, "secure-url");
  const std::string urls = "urls=" + secure + "," + shards.url(2, "secure-url");
  const std::string authority = "ca_file=" + shards.folder / "certificate.pem";
  CHECK_THROWS_WITH(store_all(shards.options({urls}), {}), has_text("certificate"));
  store_all(shards.options({urls, authority, "database=a b"}), {{memory(), {"12345"}}});
  CHECK_THAT(shards.query({"memory"}, secure + "/?database=a%20b&" + authority).out,
             has_text("12345"));
  CHECK_THAT(shards.query({"memory"}, secure).err, has_text("certificate"));
  CHECK_THAT(shards.query({"memory"}).err, has_text("has no database 'tessera'"));
  const std::string other_name = "https://localhost" + secure.substr(secure.rfind(':'));
  CHECK_THAT(shards.query({}, other_name + "?" + authority).err, has_text("certificate"));

  const Outcome unproxied =
      run_tessera({"query", "--store", shards.url(1) + "?database=a%20b"},
                  {"TESSERA_CLICKHOUSE_CREDENTIALS=" + shards.folder / "credentials",
                   "http_proxy=http://" + free_address(), "no_proxy=", "NO_PROXY="});
  CHECK_THAT(unproxied.out, has_text("memory"));
  CHECK_THAT(
      run_tessera({"query", "--store", shards.url(1)}, {"TESSERA_CLICKHOUSE_CREDENTIALS="}).err,
      has_text("TESSERA_CLICKHOUSE_CREDENTIALS is not set"));

  const std::string password = split(slurp(shards.folder / "credentials"), '=').back();
  shards.folder.write("credentials",
                      "\xef\xbb\xbf# ours\r\n\r\n password=" + password + " \r\nuser\t= tessera");
  CHECK_NOTHROW(store_all(shards.options(), {}));
  shards.folder.write("credentials", "user = tessera\npassword = hunter2\n");
  CHECK_THROWS_WITH(store_all(shards.options(), {}), has_text("password") && !has_text("hunter2"));
}

TEST_CASE("bad credentials and URLs are named, and not repeated") {
  const Scratch folder;
  const std::string url = "http://" + free_address();
  const auto refusal = [&](const std::string& content, mode_t mode = 0600) {
    folder.write("file", content);
    chmod((folder / "file").c_str(), mode);
    const Outcome outcome = run_tessera({"query", "--store", url},
                                        {"TESSERA_CLICKHOUSE_CREDENTIALS=" + folder / "file"});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, has_text(folder / "file") && !has_text("hunter2"));
    return outcome.err;
  };
  CHECK_THAT(refusal("user = a\nhunter2\n"), has_text("line 2: expected"));
  CHECK_THAT(refusal("user = a\nuser = hunter2\n"), has_text("line 2: its key was given before"));
  CHECK_THAT(refusal("# ours\ruser = a\rhunter2\r"), has_text("line 3: expected"));
  CHECK_THAT(refusal("password = hunter2\n"), has_text("needs a line 'user = NAME'"));
  CHECK_THAT(refusal(std::string("\xff\xfeu\0s\0", 6)), has_text("UTF-8"));
  CHECK_THAT(refusal("user = a\npassword = hunter2\n", 0644), has_text("chmod o="));

  for (const std::string& bad :
       {"http://me:hunter2@" + url.substr(7), url + "/?password=hunter2", url + "/hunter2",
        url + "?hunter2", "tcp" + url.substr(4) + "/hunter2"}) {
    const Outcome outcome = run_tessera({"query", "--store", bad});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, has_text("URL") && !has_text("hunter2"));
    CHECK_THROWS_WITH(store_all({"urls=" + bad}, {}), has_text("URL") && !has_text("hunter2"));
  }
}

TEST_CASE("two collectors ride out a killed shard, and sqlite beside them does not lag") {
  NEED_CLICKHOUSE();
  Shards shards;
  const Scratch site;
  Daemon first(site, "first");
  Daemon second(site, "second");
  add_store(first.listen().store("sqlite"), shards).start();
  add_store(second.listen(), shards).start();
  std::list<Daemon> nodes;
  for (const std::string name : {"n0", "n1", "n2", "n3"}) {
    const Daemon& collector = nodes.size() < 3 ? first : second;
    nodes.emplace_back(site, name)
        .forward({collector.address()})
        .trial("trial", "10ms",
               option("label", name) + fmt::format(R"("values": {})", 2 + nodes.size()))
        .start();
  }
  const auto has_rows = [&](int shard) {
    return shards.sql("EXISTS TABLE tessera.trial", shard) == Words{"1"} &&
           shards.sql("SELECT count() > 50 FROM tessera.trial__local", shard) == Words{"1"};
  };
  REQUIRE(eventually([&] { return has_rows(1) && has_rows(2); }));

  shards.kill(2);
  REQUIRE(reaches_state(first, "sinks", "clickhouse", "failing"));
  const Outcome partial = shards.query({"trial"});
  CHECK(partial.status == 1);
  CHECK(partial.out.empty());
  CHECK_THAT(partial.err, has_text("onnection"));
  for (int round = 0; round < 3; ++round) {
    REQUIRE(nodes.front().takes_samples("trial", 30));
    const std::string newest =
        fmt::format("SELECT seq FROM trial WHERE producer = 'n0' AND seq >= {}",
                    nodes.front().latest_seq("trial"));
    REQUIRE(eventually([&] { return !sql(first.database(), newest).empty(); }));
    CHECK(first.health("sinks", "sqlite")["state"] == "working");
  }
  shards.start(2);

  uint64_t total = 0;
  std::map<std::string, uint64_t> last_seqs;
  for (const Daemon& node : nodes) {
    total += last_seqs[node.config["producer"].asString()] = pause_sampler(node, "trial");
  }
  REQUIRE(eventually(
      [&] {
        return shards.sql("SELECT count() FROM tessera.trial FINAL") ==
               Words{std::to_string(total)};
      },
      120s));
  for (const auto& [name, last_seq] : last_seqs) require_trial_samples(shards, name, last_seq);
  CHECK_THAT(first.log(), !has_text("store sqlite") &&
                              !has_text(split(slurp(shards.folder / "credentials"), '=').back()));
}

TEST_CASE("a server that hangs holds up neither a query nor the daemon's end") {
  NEED_CLICKHOUSE();
  Shards shards;
  const Scratch site;
  Daemon daemon(site, "n0");
  add_store(daemon, shards, "2s").trial("trial", "10ms", option("label", "n0")).start();
  REQUIRE(eventually([&] { return !shards.query({"trial"}).out.empty(); }));
  shards.signal(1, SIGSTOP);
  CHECK_THAT(shards.query({"trial"}, shards.url(1) + "?timeout=200ms").err, has_text("timed out"));
  REQUIRE(daemon.takes_samples("trial", 5));
  const uint64_t last_seq = pause_sampler(daemon, "trial");
  daemon.stop();
  shards.signal(1, SIGCONT);
  daemon.start();
  REQUIRE(eventually(
      [&] {
        return shards.sql("SELECT count() FROM tessera.trial FINAL") ==
               Words{std::to_string(last_seq)};
      },
      120s));
  require_trial_samples(shards, "n0", last_seq);
}

TEST_CASE("the trial script starts two shards, and stops by itself") {
  NEED_CLICKHOUSE();
  if (uses_chdb()) SKIP_TEST("chDB has no clickhouse-server for the script");
  const Scratch folder;
  const Outcome outcome =
      run({source_path("scripts/clickhouse"), "0"}, {"TMPDIR=" + folder.path()});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, has_text("tessera query --store http://127.0.0.1:"));
  CHECK(list_directory(folder.path()).empty());
}

}  // namespace tessera::test
