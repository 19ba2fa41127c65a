// Streams and messages, from a publisher to the store. The bytes follow LDMS 4.5.3's source.
#include "core/base/text.hpp"
#include "core/config/endpoint.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/e2e/site/ldmsd.hpp"
#include "tests/transport/ldms/peer.hpp"

namespace tessera::test {
namespace {

using namespace ldms;

constexpr size_t piece_size = 1'000'000;

std::string big_words(std::initializer_list<uint64_t> numbers) {
  std::string bytes;
  for (const uint64_t number : numbers) put_big<uint32_t>(bytes, number);
  return bytes;
}

/// A collector that listens for LDMS.
struct Listener {
  Listener() { serve_ldms(daemon).store("history").store("sqlite"); }

  LdmsPeer dial() const { return LdmsPeer::dial(ldms_address(daemon)); }

  /// Each waits for the answer that a stock publisher waits for.
  void publish_stream(const std::string& name, const std::string& data) const {
    LdmsPeer peer = dial();
    std::string attributes = big_words({1, 1});
    put_text(attributes, name);
    put_text(attributes += big_words({1, 26}), data);
    attributes += big_words({0});
    for (size_t at = 0; at < attributes.size(); at += piece_size) {
      const std::string piece = attributes.substr(at, piece_size);
      const uint64_t flags = (at == 0 ? 1 : 0) | (at + piece_size >= attributes.size() ? 2 : 0);
      peer.send({.command = Command::daemon_message,
                 .body = big_words({24 + piece.size(), 0xffff'ffff, 1, flags, 77, 0x900,
                                    24 + piece.size()}) +
                         piece});
    }
    const Message answer = peer.message();
    CHECK(answer.command == Command::daemon_message);
    CHECK(answer.body == big_words({44, 0xffff'ffff, 2, 3, 77, 0, 44, 1, 16, 4}) +
                             std::string("ACK\0\0\0\0\0", 8));
  }

  void publish_message(const std::string& tag, const std::string& data, uint32_t uid = 0) const {
    LdmsPeer peer = dial();
    const std::string text = tag + '\0' + data + '\0';
    std::string whole = std::string(64, 'g') + big_words({text.size(), 1, uid, 0, 0440});
    whole.resize(384, 'g');
    whole += text;
    for (size_t at = 0; at < whole.size(); at += piece_size) {
      const auto flags =
          static_cast<char>(0xf0 | (at == 0 ? 2 : 0) | (at + piece_size < whole.size() ? 1 : 0));
      peer.send({.command = Command::message_part,
                 .body = std::string(28, '\0') + flags + "ggg" + whole.substr(at, piece_size)});
    }
    const Message answer = peer.message();
    CHECK(answer.command == Command::credit);
    CHECK(answer.body == big_words({text.size(), 0}));
  }

  /// Waits until there are that many in both stores, which must agree.
  std::vector<Json::Value> events(size_t count) const {
    std::vector<Json::Value> found[2];
    for (const int store : {0, 1}) {
      eventually([&] {
        found[store] =
            parse_json_lines(run_tessera({"query", "events", "--format", "json", "--store",
                                          store == 0 ? daemon.path("history") : daemon.database()})
                                 .out);
        return found[store].size() >= count;
      });
      REQUIRE(found[store].size() == count);
    }
    CHECK(bool{found[0] == found[1]});
    return found[0];
  }

  Scratch site;
  Daemon daemon{site, "collector"};
};

/// Valid JSON of about that size, whose characters take several bytes.
std::string long_json(size_t bytes) {
  std::string json = R"({"job_id": 12, "text": ")";
  for (size_t index = 0; json.size() < bytes; ++index)
    json += "\xe2\x82\xac" + std::to_string(index);
  return json + "\"}";
}

TEST_CASE_METHOD(Listener,
                 "streams and messages are acknowledged, and stored whole whatever they hold") {
  daemon.start();
  const bool as_message = GENERATE(false, true);
  const std::vector<std::pair<std::string, std::string>> formats = {
      {R"({"job_id": 12, "ProducerName": "n7"})", "json"},
      {"{\"path\": \"a\\b\",\n broken", "text"},
      {std::string(1000, '[') + std::string(1000, ']'), "text"},
      {long_json(50'000), "json"},
      {long_json(1'200'000), "text"},
      {"", "text"}};
  const auto publish = [&](const std::string& data) {
    as_message ? publish_message("darshan", data) : publish_stream("darshan", data);
  };
  for (const auto& [data, format] : formats) publish(data);
  publish(std::string("a\0\xff", 3));
  publish(std::string(5 << 20, 'x'));

  const std::vector<Json::Value> stored = events(formats.size() + 2);
  for (size_t index = 0; index < formats.size(); ++index) {
    const Json::Value& values = stored[index]["values"];
    CAPTURE(index);
    CHECK(values["kind"] == (as_message ? "ldms_message" : "ldms_stream"));
    CHECK(values["message"] == "darshan");
    CHECK(values["format"] == formats[index].second);
    CHECK(bool{values["payload"].asString() == formats[index].first});
  }
  CHECK(stored[0]["job_id"] == "12");
  CHECK(stored[0]["values"]["node"] == "n7");
  CHECK(stored[formats.size()]["values"]["payload"] == "YQD/");
  CHECK_THAT(stored.back()["values"]["message"].asString(), has_text("1 as larger than 4MiB"));
  CHECK(daemon.tessera({"status"}).status == 0);
}

TEST_CASE_METHOD(Listener, "a flood of events is limited and counted, and hides none of Slurm's") {
  daemon.config["ldms"]["events_per_second"] = 1;
  daemon.start();
  const uint32_t user = geteuid() + 1;
  for (int count = 0; count < 100; ++count) publish_message("flood", "x", user);
  publish_message("slurm", "{}");
  std::string notice;
  REQUIRE(eventually([&] {
    const auto told =
        sql(daemon.database(), "SELECT message FROM events WHERE kind = 'ldms_dropped'");
    notice = told.empty() ? "" : told[0].at("message");
    return !told.empty() &&
           sql(daemon.database(), "SELECT 1 FROM events WHERE message = 'slurm'").size() == 1;
  }));
  const uint64_t kept =
      sql(daemon.database(), "SELECT 1 FROM events WHERE message = 'flood'").size();
  CHECK(kept >= 9);
  CHECK(kept + std::stoull(notice) <= 100);
  CHECK(kept < 60);
}

TEST_CASE_METHOD(Listener,
                 "slurm_notifier's events give jobs to the index, unless a user sent them") {
  daemon.start();
  const auto event = [](const std::string& what, int job, int time, const std::string& more) {
    return fmt::format(
        R"({{"schema": "slurm_job_data", "event": "{}", "timestamp": {}, "context": "n1(remote),{},0",
                           "data": {{"job_id": {}, "nodeid": 0{}}}}})",
        what, 1'766'620'800 + time, job, job, more);
  };
  for (const int start : {0, 200'000}) {
    publish_stream("slurm", event("init", 5, start, R"(, "uid": 1001, "nnodes": 1)"));
    publish_message(
        "slurm", event("step_init", 5, start + 9, R"(, "job_name": "solver", "job_user": "ada")"));
    publish_message("slurm", event("exit", 5, start + 100'000, ""));
  }
  publish_message("slurm", event("init", 6, 0, R"(, "uid": 0)"), geteuid() + 1);
  CHECK(events(7)[0]["values"]["message"] == "slurm init");
  for (const std::string& store : {daemon.path("history"), daemon.database()}) {
    const auto jobs =
        parse_json_lines(run_tessera({"jobs", "--store", store, "--format", "json"}).out);
    REQUIRE(jobs.size() == 2);
    for (const Json::Value& job : jobs) {
      CHECK(fmt::format("{} {} {} {} {} {}", job["job_id"].asString(), job["user"].asString(),
                        job["name"].asString(), job["nodes"][0].asString(), job["elapsed"].asInt(),
                        job["coverage"].asInt()) == "5 ada solver n1 100000 0");
      CHECK(job["cpu_efficiency"].isNull());
    }
  }
}

TEST_CASE_METHOD(Listener,
                 "a peer that sends pieces out of order, or too many at once, is dropped") {
  daemon.start();
  const auto part = [](char serial, char flags) {
    return std::string(27, '\0') + serial + flags + "ggg" + "data";
  };
  LdmsPeer peer = dial();
  SECTION("no first piece") {
    peer.send({.command = Command::message_part, .body = part(1, 0)});
  }
  SECTION("no last pieces") {
    for (char serial = 0; serial < 65; ++serial)
      peer.send({.command = Command::message_part, .body = part(serial, 3)});
  }
  CHECK_FALSE(peer.next());
  publish_message("well", "x");
  events(1);
}

void stock_publish(const std::string& program, const std::string& address,
                   const std::string& file) {
  const Endpoint endpoint = parse_endpoint(address);
  const bool is_message = program == "ldms_msg_publish";
  Words command = {"stdbuf",      "-oL",  program,
                   "-x",          "sock", "-h",
                   endpoint.host, "-p",   std::to_string(endpoint.port),
                   "-a",          "none", "-t",
                   "json",        "-f",   file};
  const Words rest =
      is_message ? Words{"-m", "tag", "-g", "5", "-i", "300000", "-v"} : Words{"-s", "name"};
  command.insert(command.end(), rest.begin(), rest.end());
  // ldms_msg_publish sleeps for ever, with nothing sent, if it is connected before it begins to
  // wait for that. It does so with an ldmsd too.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Nanos start = steady_now();
    Process publisher(command, ldms_environment());
    const auto is_under_way = [&] {
      return !publisher.running() || count_of(publisher.out(), "Connected to peer") > 0;
    };
    if (is_message && !eventually(is_under_way, 10s)) continue;
    const Outcome outcome = publisher.wait();
    CAPTURE(outcome.out, outcome.err);
    CHECK(outcome.status == 0);
    CHECK(steady_now() - start < 15s);  // without an answer, a stream's publisher waits for 20 s
    return;
  }
  FAIL(program << " did not connect");
}

TEST_CASE_METHOD(
    Listener, "stock: publishers deliver a stream and a message, directly and through an ldmsd") {
  if (!find_program("ldms_msg_publish")) SKIP_TEST("stock LDMS is not on PATH");
  std::optional<Ldmsd> between;
  if (GENERATE(false, true)) {
    between.emplace(site, "between", "stream_enable\nmsg_enable\n");
    pull_ldms(daemon, between->address(),
              R"("sets": false, "streams": "name", "messages": "^t.g$")");
  }
  daemon.start();
  if (between) REQUIRE(reaches_state(daemon, "sources", between->address(), "connected"));
  // Stock LDMS cannot send a message of over 1 MiB: it repeats the first part for ever.
  const std::string json = long_json(GENERATE(100, 900'000));
  site.write("data.json", json);
  for (const char* program : {"ldmsd_stream_publish", "ldms_msg_publish"})
    stock_publish(program, between ? between->address() : ldms_address(daemon), site / "data.json");
  const std::vector<Json::Value> stored = events(2);
  CHECK(stored[0]["values"]["message"] == "name");
  CHECK(stored[1]["values"]["message"] == "tag");
  for (const Json::Value& event : stored) CHECK(bool{event["values"]["payload"] == json});
  if (between) CHECK(daemon.health("sources", between->address())["ok"] == 1);
}

TEST_CASE_METHOD(Listener, "stock: a subscription that an ldmsd refuses fails the status") {
  if (!find_program("ldms_msg_publish")) SKIP_TEST("stock LDMS is not on PATH");
  const Ldmsd source(site, "source", "");
  const std::string key = GENERATE("streams", "messages");
  pull_ldms(daemon, source.address(), fmt::format(R"("{}": "x")", key)).start();
  CHECK(eventually([&] { return count_of(daemon.tessera({"status"}).err, "_enable") > 0; }));
}

}  // namespace
}  // namespace tessera::test
