// The shipped kafka store against librdkafka's mock cluster.
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/e2e/site/trial_value.hpp"
#include "tests/stores/kafka/mock_cluster.hpp"
#include "tests/stores/rig/store_rig.hpp"

namespace tessera::test {
namespace {

constexpr rd_kafka_resp_err_t accepted = RD_KAFKA_RESP_ERR_NO_ERROR;
constexpr rd_kafka_resp_err_t too_large = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;

struct Site {
  explicit Site(int brokers = 1) : cluster(brokers) {}

  /// The timeout is for a loaded machine. Tests that wait it out give a shorter one.
  StoreRig open(const std::string& settings = "", const std::string& timeout = "60s",
                mode_t mode = 0600) const {
    scratch.write("kafka.conf", settings);
    chmod(settings_file().c_str(), mode);
    return {
        "kafka",
        {"brokers=" + cluster.brokers(), "timeout=" + timeout, "settings_file=" + settings_file()}};
  }

  std::string settings_file() const { return scratch / "kafka.conf"; }

  std::vector<uint64_t> seqs() const {
    std::vector<uint64_t> found;
    for (const KafkaMessage& message : cluster.messages()) {
      found.push_back(parse_json(message.value)["seq"].asUInt64());
    }
    return found;
  }

  Scratch scratch;
  MockCluster cluster;
};

/// Samples 1 to 9 of a producer give messages of one size.
SampleSpec plain(uint64_t seq, const std::string& producer = "n1") {
  return {.schema = wide_schema("s", 1), .values = {"7"}, .seq = seq, .producer = producer};
}

SampleSpec large(uint64_t seq) {
  return {.schema = wide_schema("wide", 500), .seq = seq};
}

std::string failure_of(const std::function<void()>& action) try {
  action();
  return "no failure";
} catch (const std::exception& error) {
  return error.what();
}

TEST_CASE("a message is one sample in JSON, with exact numbers and null for what is absent") {
  const Site site;
  Schema schema{"all",
                {counter("big", "", ""), gauge("low", "", "", Type::s64),
                 gauge("real", "", "", Type::f64), gauge("single", "", "", Type::f32),
                 gauge("nan", "", "", Type::f64), gauge("absent", "", ""), text("word", 9, "")},
                "cpu",
                {counter("pair", "", ""), counter("user", "", "")}};
  schema.row_metrics[0].length = 2;
  StoreRig store = site.open();
  store.write({.schema = schema,
               .values = {"18446744073709551615", "-9223372036854775808", "0.1", "0.1", "nan", "-",
                          "ninebytes", "1", "-", "3", "4", "5", "0"},
               .labels = {"cpu1", "cpu0"},
               .job_id = "42",
               .component_id = 0,
               .app_id = UINT64_MAX});
  store.write({.schema = {"bare", {}, "cpu", {counter("user", "", "")}}, .seq = 2});
  store->commit("c");
  CHECK(store->cursor().empty());

  const std::vector<KafkaMessage> messages = site.cluster.messages();
  REQUIRE(messages.size() == 2);
  CHECK(messages[0].key == "n1");
  CHECK(messages[0].format == "1");
  CHECK(messages[0].value ==
        R"({"producer":"n1","set":"all","schema":"all","epoch":"00000000000000ab","seq":1,)"
        R"("time_ns":1000000000,"job_id":"42","component_id":0,"app_id":18446744073709551615,)"
        R"("values":{"big":18446744073709551615,"low":-9223372036854775808,"real":0.1,)"
        R"("single":0.1,"nan":null,"absent":null,"word":"ninebytes"},)"
        R"("rows":{"cpu1":{"pair":[1,null],"user":3},"cpu0":{"pair":[4,5],"user":0}}})");
  CHECK(messages[1].value ==
        R"({"producer":"n1","set":"bare","schema":"bare","epoch":"00000000000000ab","seq":2,)"
        R"("time_ns":2000000000,"job_id":null,"values":{},"rows":{}})");
}

TEST_CASE("text stays text in every place of a message") {
  const std::string odd = "\"a\",\\<script>'\x1b[2J\n\x7f\u009b\u00e9\U0001f600";
  const std::string given = odd + "\xff\xc0\x80\xed\xa0\x80\xe2\x82";
  std::string read = odd;
  for (int stray_bytes = 8; stray_bytes > 0; --stray_bytes) read += "\ufffd";
  std::string name = odd;
  for (const char* byte : {"ff", "c0", "80", "ed", "a0", "80", "e2", "82"}) {
    (name += "\ufffd") += byte;
  }

  const Site site;
  StoreRig store = site.open();
  store.write({.schema = {given, {text(given, 64, "")}, "thing", {text(given, 64, "")}},
               .values = {given, given},
               .labels = {given},
               .producer = given,
               .job_id = given});
  store->commit("c");

  const KafkaMessage message = site.cluster.messages().at(0);
  CHECK(message.key == given);
  CHECK(message.value.find_first_of("\x1b\n\x7f\x9b\xff\xc0\xed") == std::string::npos);
  const Json::Value sample = parse_json(message.value);
  for (const char* key : {"producer", "set", "schema", "job_id"}) CHECK(sample[key] == read);
  CHECK(sample["values"][name] == read);
  CHECK(sample["rows"][name][name] == read);
}

TEST_CASE("names that differ only in bytes that are not UTF-8 keep a key each") {
  const Words names = {"a\xfe", "a\xff", "a\ufffd", "a\ufffdff"};
  Schema schema{"s", {}, "thing", {gauge("v", "", "")}};
  for (const std::string& name : names) schema.metrics.push_back(gauge(name, "", ""));
  const Site site;
  StoreRig store = site.open();
  store.write({.schema = schema, .labels = names});
  store->commit("c");
  const Json::Value sample = parse_json(site.cluster.messages().at(0).value);
  CHECK(sample["values"].size() == names.size());
  CHECK(sample["rows"].size() == names.size());
}

TEST_CASE("a producer's samples stay in one partition and in order, through retries") {
  const Site site(3);
  // A queue this small fills many times. The mock checks no sequence numbers, so a partition has
  // only one batch under way.
  StoreRig store = site.open("queue.buffering.max.kbytes=4\nlinger.ms=60000");
  for (uint64_t seq = 1; seq <= 30; ++seq) {
    if (seq == 15) {
      site.cluster.answer_with(
          {RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION});
    }
    for (int node = 0; node < 12; ++node) store.write(plain(seq, fmt::format("n{}", node)));
  }
  store->commit("c");

  Seqs seqs;
  std::set<int> partitions;
  for (const KafkaMessage& message : site.cluster.messages()) {
    const Json::Value sample = parse_json(message.value);
    REQUIRE(sample["producer"] == message.key);
    seqs[fmt::format("{} in {}", message.key, message.partition)].push_back(
        sample["seq"].asUInt64());
    partitions.insert(message.partition);
  }
  require_whole(seqs, 12, 360);
  CHECK(partitions.size() == 3);
}

TEST_CASE("a commit fails unless every message is delivered") {
  const Site site;
  StoreRig store = site.open();
  store.write(plain(1));
  site.cluster.answer_with({RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED});
  CHECK_THROWS_WITH((store.write(plain(2)), store->commit("c")),
                    has_text("topic tessera at " + site.cluster.brokers() +
                             ": Broker: Topic authorization failed"));
  CHECK(site.seqs() == up_to(1));
}

TEST_CASE("with a dead broker, writing fails before memory grows") {
  const Site site;
  std::unique_ptr<StoreRig> store;
  REQUIRE(eventually([&] {
    return failure_of([&] {
             // NOLINTNEXTLINE(modernize-make-unique): a rig cannot be moved
             store.reset(new StoreRig(site.open("", "1s")));
             store->write(large(1));
           }) == "no failure";
  }));
  rd_kafka_mock_broker_set_down(site.cluster.get(), 1);

  const Sample sample = sample_of(large(1));
  size_t taken = 0;
  const std::string failure = failure_of([&] {
    for (; taken < 10'000; ++taken) (*store)->write(sample);
  });
  CHECK_THAT(failure, has_text("no delivery was confirmed for 1000 ms"));
  // Each takes 6,000 bytes of the queue's 16 MiB.
  CHECK(taken > 2000);
  CHECK(taken < 3000);
}

TEST_CASE("the store does not open while a partition is out of reach, and says why") {
  const Site site(2);
  const auto comes_to_fail_with = [&](const std::string& cause) {
    std::string failure;
    eventually([&] {
      failure = failure_of([&] { site.open("", "1s"); });
      return failure == "no failure" || failure.find(cause) != std::string::npos;
    });
    CHECK_THAT(failure, has_text(cause));
  };
  SECTION("one broker is down") {
    rd_kafka_mock_broker_set_down(site.cluster.get(), 2);
    comes_to_fail_with("leader");
  }
  SECTION("no leader") {
    rd_kafka_mock_partition_set_leader(site.cluster.get(), "tessera", 1, -1);
    comes_to_fail_with("partition 1 has no leader");
  }
  SECTION("no topic") {
    rd_kafka_mock_topic_set_error(site.cluster.get(), "tessera",
                                  RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    comes_to_fail_with("Unknown topic");
  }
}

TEST_CASE("a message that is too large is rejected, and its neighbours are delivered") {
  const auto [settings, limit] = GENERATE(table<std::string, std::string>(
      {{"message.max.bytes=2000", "message.max.bytes=2000"},
       {"queue.buffering.max.kbytes=2", "queue.buffering.max.kbytes=2"},
       {"", "the topic's max.message.bytes"}}));
  const Site site;
  StoreRig store = site.open(settings);
  store.write(plain(1));
  if (settings.empty()) site.cluster.answer_with({accepted, too_large});
  store.write(plain(2));
  try {
    store.write(large(9));
    FAIL("it was taken");
  } catch (const Rejected& cause) {
    CHECK_THAT(cause.what(), has_text(limit));
  }
  store.write(plain(3));
  store->commit("c");
  CHECK(site.seqs() == up_to(3));
}

TEST_CASE("a batch that is too large is sent again message by message") {
  const Site site;
  // A batch leaves when it has three messages.
  StoreRig store = site.open("linger.ms=60000\nbatch.num.messages=3");
  store.write(plain(1));
  SECTION("all of which fit") {
    site.cluster.answer_with({too_large});
    for (uint64_t seq = 2; seq <= 4; ++seq) store.write(plain(seq));
    store->commit("c");
    CHECK(site.seqs() == up_to(4));
    CHECK(store->health().problem.empty());
  }
  SECTION("and one that no longer fits holds nothing up") {
    site.cluster.answer_with({too_large, accepted, too_large, accepted, too_large});
    for (uint64_t seq = 2; seq <= 4; ++seq) store.write(plain(seq));
    store->commit("c");
    CHECK_THAT(store->health().problem, has_text("dropped as too large for topic tessera: 1;"));
    CHECK_THROWS_AS(store.write(plain(5)), Rejected);
    CHECK(site.seqs() == std::vector<uint64_t>{1, 2, 4});
  }
}

TEST_CASE("a settings file is read however it was saved") {
  const std::string text = GENERATE(
      "\ufeffmessage.max.bytes=2000\r\nacks=all\r\n", "# small\racks=-1\rmessage.max.bytes=2000",
      "\n\n  message.max.bytes \t= 2000  \n\t\nenable.idempotence=true\n");
  const Site site;
  StoreRig store = site.open(text, "60s", 0644);
  CHECK_THROWS_WITH(store.write(large(1)), has_text("message.max.bytes=2000"));
}

TEST_CASE("settings that are wrong or would break the guarantee are refused") {
  const Site site;
  const auto refusal = [&](const std::string& settings, mode_t mode = 0600) -> std::string {
    try {
      site.open(settings, "1s", mode);
    } catch (const BadOption& cause) {
      return cause.what();
    }
    return "not refused";
  };
  for (const std::string line :
       {"acks=1", "acks=0", "request.required.acks=1", "topic.acks=1", "enable.idempotence=false",
        "enable.idempotence=0", "delivery.report.only.error=true", "transactional.id=t",
        "enable.gapless.guarantee=true", "test.mock.num.brokers=1", "debug=conf", "log.queue=false",
        "metadata.broker.list=127.0.0.1:1"}) {
    CHECK_THAT(refusal("# first\r\n" + line),
               has_text(fmt::format("{}:2: {} cannot be changed: ", site.settings_file(),
                                    line.substr(0, line.find('=')))));
  }
  CHECK_THAT(refusal("retries=0"), has_text("`retries` must be"));
  CHECK_THAT(refusal("max.in.flight=6"), has_text("`max.in.flight` must be"));
  CHECK_THAT(refusal("linger.msec=1"), has_text(":1: librdkafka has no setting linger.msec"));
  CHECK_THAT(refusal("security.protocol=tls"), has_text(":1: Invalid value \"tls\""));
  CHECK_THAT(refusal("linger.ms=1\nlinger.ms=2"), has_text(":2: linger.ms is repeated"));
  CHECK_THAT(refusal("linger.ms: 1"), has_text(":1: expected NAME=VALUE"));
  CHECK_THAT(refusal(std::string("\xff\xfe"
                                 "a\0",
                                 4)),
             has_text("save it as UTF-8"));
  CHECK_THAT(refusal(std::string(70'000, '#')), has_text("larger than 64 KiB"));
  CHECK_THAT(refusal("security.protocol=ssl\nssl.ca.location=" + site.scratch / "missing.pem"),
             has_text("ssl.ca.location"));
  CHECK_THAT(refusal("sasl.password = x", 0644), has_text("chmod o-r"));
  CHECK_THAT(refusal("", 0666), has_text("chmod o-w"));

  for (const char* slip : {"hunter2", "hunter2==", "sasl.pasword=hunter2", "sasl.password hunter2",
                           "security.protocol=ssl sasl.password=hunter2",
                           "security.protocol=sasl_ssl\nsasl.mechanism=PLAIN sasl.password=hunter2",
                           "sasl.jaas.config=Login required password=\"hunter2\";"}) {
    CHECK_THAT(refusal(slip), !has_text("hunter2") && !has_text("not refused"));
  }

  const std::string brokers = "brokers=" + site.cluster.brokers();
  CHECK_THROWS_WITH(StoreRig("kafka", {brokers, "topic=a b"}), has_text("no name for a topic"));
  CHECK_THROWS_WITH(StoreRig("kafka", {"brokers="}), has_text("names no broker"));
  CHECK_THROWS_WITH(StoreRig("kafka", {brokers, "settings_file=" + site.scratch / "none"}),
                    has_text("none: No such file"));
}

Json::Value& add_kafka_store(Daemon& daemon, const Site& site) {
  Json::Value& store = daemon.config["stores"].append(Json::objectValue);
  store["plugin"] = "kafka";
  store["options"]["brokers"].append(site.cluster.brokers());
  return store["options"];
}

TEST_CASE("a daemon tries SASL as its file says, and shows the password nowhere") {
  const Site site;
  site.scratch.write("kafka.conf",
                     "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\n"
                     "sasl.username=monitor\nsasl.password=hunter2\n");
  chmod(site.settings_file().c_str(), 0640);
  Daemon daemon(site.scratch, "node");
  Json::Value& options = add_kafka_store(daemon, site);
  options["settings_file"] = site.settings_file();
  options["timeout"] = "1s";
  daemon.start();
  // The mock knows no SASL.
  REQUIRE(eventually([&] { return count_of(daemon.log(), "SASL") > 0; }));
  const Outcome status = daemon.tessera({"status"});
  const Outcome check = daemon.tessera({"check"});
  daemon.stop();
  CHECK_THAT(status.err, has_text("sink kafka: failing"));
  CHECK_THAT(daemon.log() + status.out + status.err + check.out + check.err, !has_text("hunter2"));
}

TEST_CASE("a failed SCRAM login tells if librdkafka is too old for Kafka 4") {
  const Site site;
  const std::string mechanism = GENERATE("SCRAM-SHA-512", "PLAIN");
  std::string failure;
  // The mock knows no SASL, so every login fails.
  REQUIRE(eventually([&] {
    failure = failure_of([&] {
      site.open(
          "security.protocol=sasl_plaintext\nsasl.username=u\nsasl.password=hunter2\n"
          "sasl.mechanism=" +
              mechanism,
          "1s");
    });
    return count_of(failure, "SASL") > 0;
  }));
  CAPTURE(failure);
  const bool is_too_old = mechanism != "PLAIN" && rd_kafka_version() < 0x020601'00;
  CHECK(count_of(failure, "needs librdkafka 2.6.1") == (is_too_old ? 1 : 0));
}

TEST_CASE("a check finds a wrong topic or setting, and needs no broker") {
  const Scratch scratch;
  const Library library(build_path("lib/tessera/kafka.so"));
  const auto check = [&](const std::string& option) {
    check_store(library, "kafka", parse_settings(library.info(), {"brokers=127.0.0.1:1", option}));
  };
  CHECK_NOTHROW(check("topic=ab"));
  CHECK_THROWS_WITH(check("topic=a b"), has_text("no name for a topic"));
  scratch.write("kafka.conf", "acks=1\n");
  chmod((scratch / "kafka.conf").c_str(), 0600);
  CHECK_THROWS_WITH(check("settings_file=" + scratch / "kafka.conf"),
                    has_text("acks cannot be changed"));
}

TEST_CASE("a daemon rides out an outage, and a restart within it, with nothing missing") {
  const Site site(2);
  const auto set_all = [&](auto change) {
    for (const int broker : {1, 2}) change(site.cluster.get(), broker);
  };
  Daemon daemon(site.scratch, "node");
  add_kafka_store(daemon, site);
  daemon.store("csv").trial("t", "20ms").start();
  REQUIRE(eventually([&] { return daemon.health("sinks", "kafka")["delivered"].asUInt() > 10; }));
  CHECK_THAT(daemon.log(), !has_text("Configuration property"));

  set_all(rd_kafka_mock_broker_set_down);
  REQUIRE(reaches_state(daemon, "sinks", "kafka", "failing"));
  CHECK(eventually(
      [&] { return count_of(daemon.log(), "store kafka: cannot write to topic tessera") > 0; }));
  REQUIRE(daemon.takes_samples("t", 10));
  CHECK(catches_up(daemon, "csv"));
  daemon.stop();

  REQUIRE(daemon.start().takes_samples("t", 10));
  set_all(rd_kafka_mock_broker_set_up);
  REQUIRE(daemon.takes_samples("t", 10));
  pause_sampler(daemon, "t");
  REQUIRE(catches_up(daemon, "kafka"));
  daemon.stop();

  // As a consumer does: the first message of each identity counts.
  std::set<std::pair<std::string, uint64_t>> seen;
  Seqs stored;
  for (const KafkaMessage& message : site.cluster.messages()) {
    const Json::Value sample = parse_json(message.value);
    if (sample["set"] != "t") continue;
    const std::string identity = "node/t/" + sample["epoch"].asString();
    const uint64_t seq = sample["seq"].asUInt64();
    REQUIRE(sample["values"]["v1"].asUInt64() == trial_value("t", seq, 1));
    if (seen.emplace(identity, seq).second) stored[identity].push_back(seq);
  }
  require_whole(stored, 2, 40);
  CHECK(stored == trial_in_csv(daemon));
}

}  // namespace
}  // namespace tessera::test
