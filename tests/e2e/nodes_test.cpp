// A collector tells which of its nodes are dead, have a wrong clock, or send too much.
#include <sys/socket.h>

#include <array>
#include <list>
#include <sstream>

#include "core/base/bytes.hpp"
#include "core/supervisor/sockets.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

constexpr Nanos year = 365 * 24h;

Daemon& impatient(Daemon& collector, const std::string& silent_after = "2s") {
  collector.config["alerts"]["silent_after"] = silent_after;
  return collector;
}

void start_partners(Daemon& first, Daemon& second, const std::string& silent_after) {
  impatient(first, silent_after).listen().store("csv");
  impatient(second, silent_after).listen().store("csv");
  first.config["partners"] = second.address();
  second.config["partners"] = first.address();
  first.start();
  second.start();
}

bool complains(const Daemon& daemon, const std::string& text) {
  return eventually([&] {
    const Outcome status = daemon.tessera({"status"});
    return status.status == 1 && count_of(status.err, text) == 1;
  });
}

bool becomes_well(const Daemon& daemon) {
  return eventually([&] { return daemon.tessera({"status"}).status == 0; });
}

/// The environment of a daemon whose clock is off by what the file `name` says.
Words shifted_clock(const Scratch& site, const std::string& name, Nanos shift) {
  std::string bytes;
  put_word(bytes, shift.count());
  write_at(open_file(site / name, O_WRONLY | O_CREAT).get(), bytes, 0, name);
  return {preload({"wall_step"}), "WALL_STEP_FILE=" + (site / name)};
}

TEST_CASE("a dead node fails the status through reloads and restarts, until it is forgotten") {
  const Scratch site;
  Daemon collector(site, "collector");
  impatient(collector).listen().store("csv").start();
  Daemon good(site, "good");
  Daemon dead(site, "dead");
  for (Daemon* node : {&good, &dead})
    node->trial("t", "100ms").forward({collector.address()}).start();
  REQUIRE(collector.takes_samples("good/t", 2));
  REQUIRE(collector.takes_samples("dead/t", 2));
  CHECK(becomes_well(collector));
  dead.kill();
  REQUIRE(complains(collector, "node dead: silent for "));
  const uint64_t last = collector.latest_seq("dead/t");
  CHECK(complains(collector, "node dead: silent for "));

  const std::string event = GENERATE("reload", "restart", "crash");
  CAPTURE(event);
  // The journal goes on to new segments, which no longer tell of the dead node.
  for (const char* size : {"1GiB", "2GiB"}) {
    collector.config["journal"]["max_size"] = size;
    if (event == "reload") REQUIRE(collector.reload().status == 0);
    if (event == "restart") collector.stop();
    if (event == "crash") REQUIRE(collector.takes_samples("good/t", 20));
    if (event == "crash") collector.kill();
    if (event != "reload") collector.start();
    REQUIRE(collector.takes_samples("good/t", 3));
  }
  CHECK_THAT(collector.tessera({"status"}).err, has_text("node dead: silent for "));
  CHECK(collector.latest_seq("dead/t") == last);
  CHECK(collector.latest("dead/t")["stale"] == true);
  CHECK(eventually([&] {
    return count_of(collector.tessera({"top", "--node", "good,dead", "--interval", "100ms"}).out,
                    "Nodes: 2, of which 1 silent") == 1;
  }));

  CHECK(collector.tessera({"ctl", "forget", "dea[1-"}).status == 2);
  CHECK_THAT(collector.tessera({"ctl", "forget", "nobody"}).err, has_text("no known node matches"));
  CHECK_THAT(collector.tessera({"ctl", "forget", "dead,n[1-4]"}).err, has_text("forgot 1 node"));
  CHECK(becomes_well(collector));
  collector.kill();
  CHECK(collector.start().latest("dead/t").isNull());
}

TEST_CASE("a node that dies while its collector is down is missed, unless it is exempt") {
  const Scratch site;
  Daemon collector(site, "collector");
  impatient(collector).listen().store("csv").start();
  Daemon node(site, "n07");
  node.trial("t", "100ms").forward({collector.address()}).start();
  REQUIRE(collector.takes_samples("t", 2));
  collector.stop();
  node.stop();
  CHECK(complains(collector.start(), "node n07: silent for "));

  collector.config["alerts"]["exempt_nodes"] = "n[01-08]";
  REQUIRE(collector.reload().status == 0);
  CHECK(reaches_state(collector, "producers", "n07", "exempt"));
  CHECK(collector.tessera({"status"}).status == 0);

  collector.config["alerts"]["exempt_nodes"] = "";
  REQUIRE(collector.reload().status == 0);
  CHECK(complains(collector, "node n07: silent for "));
  node.start();
  CHECK(becomes_well(collector));
}

TEST_CASE("a node that has moved to a partner is not silent, until it dies there") {
  const Scratch site;
  Daemon first(site, "first");
  Daemon second(site, "second");
  start_partners(first, second, "4s");
  Daemon node(site, "node");
  node.trial("t", "100ms").forward({first.address(), second.address()}).start();
  REQUIRE(first.takes_samples("t", 2));
  first.stop();
  REQUIRE(second.takes_samples("t", 2));
  REQUIRE(reaches_state(first.start(), "producers", "node", "moved"));
  REQUIRE(second.takes_samples("t", 60));
  CHECK(first.health("producers", "node")["state"] == "moved");
  CHECK(first.tessera({"status"}).status == 0);
  CHECK(second.health("peers", "first").isNull());

  node.kill();
  CHECK(complains(first, "node node: silent for "));
  CHECK(complains(second, "node node: silent for "));
  second.stop();
  CHECK(complains(first, "cannot ask the partner " + second.address()));
}

TEST_CASE("what went to a partner before a failover is not missing, unless the partner lacks it") {
  const bool is_wiped = GENERATE(false, true);
  CAPTURE(is_wiped);
  const Scratch site;
  Daemon first(site, "first");
  Daemon second(site, "second");
  start_partners(first, second, "12s");
  Daemon node(site, "node");
  node.trial("t", "100ms").forward({first.address(), second.address()}, "6s").start();
  REQUIRE(first.takes_samples("t", 5));
  REQUIRE(catches_up(node, "forward"));
  first.stop();
  REQUIRE(second.takes_samples("t", 2));
  const auto count = [&](const char* name) {
    return second.health("producers", "node")[name].asUInt64();
  };
  CHECK(count("unconfirmed") >= 5);
  CHECK(count("missing") == 0);
  const Outcome meanwhile = second.tessera({"status"});
  CHECK(meanwhile.status == 0);
  CHECK(count_of(meanwhile.out, "a partner has yet to say") == 1);

  if (is_wiped) site.remove("first/state");
  first.start();
  REQUIRE(eventually([&] { return count("unconfirmed") == 0; }));
  CHECK(count(is_wiped ? "missing" : "at_partner") >= 5);
  CHECK(count(is_wiped ? "at_partner" : "missing") == 0);
  CHECK((is_wiped ? complains(second, "samples are missing") : becomes_well(second)));

  // The answers outlive a restart, also while the partner is down.
  pause_sampler(node, "t");
  first.stop();
  second.stop();
  second.start();
  CHECK(count(is_wiped ? "missing" : "at_partner") >= 5);
}

TEST_CASE("a node that sends seldom stays fresh behind relays that send often") {
  const Scratch site;
  Daemon collector(site, "collector");
  impatient(collector).listen().store("csv").start();
  Daemon upper(site, "upper");
  upper.listen().forward({collector.address()}).start();
  Daemon lower(site, "lower");
  lower.listen().forward({upper.address()}).start();
  Daemon node(site, "node");
  node.trial("t", "100ms").forward({lower.address()}).config["forward"]["every"] = "5s";
  node.start();
  REQUIRE(collector.takes_samples("t", 1));
  const uint64_t first = collector.latest_seq("t");
  bool was_stale = false;
  REQUIRE(eventually([&] {
    const Json::Value sample = collector.latest("t");
    was_stale = was_stale || sample["stale"] != false;
    return sample["seq"].asUInt64() > first + 70;
  }));
  CHECK_FALSE(was_stale);
  node.kill();
  CHECK(complains(collector, "node node: silent for "));
}

TEST_CASE("a node with a wrong clock is fresh, stored and named, also behind a relay") {
  const bool in_1970 = GENERATE(true, false);
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Daemon relay(site, "relay");
  relay.listen().forward({collector.address()}).start();
  Daemon good(site, "good");
  Daemon wrong(site, "wrong");
  good.trial("t", "100ms").forward({relay.address()}).start();
  wrong.trial("t", "100ms").forward({relay.address()});
  wrong.start(shifted_clock(site, "shift", in_1970 ? 1h - wall_now() : year + 1h));

  REQUIRE(collector.takes_samples("wrong/t", 3));
  for (const Daemon* daemon : {&relay, &collector}) {
    CHECK(complains(*daemon, in_1970 ? "d behind this machine's"
                                     : "node wrong: its clock is 365d ahead of this machine's"));
    CHECK(daemon->health("producers", "wrong")["ok"] == 0);
    CHECK(daemon->health("producers", "good")["ok"] == 1);
    CHECK(eventually([&] { return daemon->latest("wrong/t")["stale"] == false; }));
  }

  // The last columns are the sets, the stale ones, the age and the job.
  CHECK_THAT(relay.tessera({"top", "--node", "wrong", "--interval", "100ms"}).out,
             Catch::Matchers::Matches(R"([^]* 1 +0 +- +-\s*)"));

  shifted_clock(site, "shift", 0s);
  CHECK(becomes_well(collector));
  CHECK(becomes_well(relay));
  for (Daemon* daemon : {&wrong, &good, &relay, &collector}) daemon->stop();
  require_whole(trial_in_csv(collector), 2, 6);
}

TEST_CASE("a relay tells of a wrong clock while it passes a backlog on") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.config["security"] = parse_json(R"({"insecure": true})");
  collector.listen().store("csv").start();
  Daemon relay(site, "relay");
  Daemon wrong(site, "wrong");
  relay.config["security"] = wrong.config["security"] = collector.config["security"];
  relay.listen().forward({collector.address()}).start();
  const Fd behind = greet(relay.address(), "behind");
  const auto stays_behind = [&] {
    return send_all(behind, frame(transport::FrameType::backlog, ""));
  };
  REQUIRE(stays_behind());
  wrong.trial("t", "100ms")
      .forward({relay.address()})
      .start(shifted_clock(site, "shift", -year - 1h));
  CHECK(eventually([&] {
    return stays_behind() && collector.latest("wrong/t")["stale"] == false &&
           count_of(collector.tessera({"status"}).err, "node wrong: its clock is 365d behind") == 1;
  }));
}

TEST_CASE("a node that has been idle does not mark a large round as backlog") {
  using transport::FrameType;
  const Scratch site;
  const std::string address = free_address();
  const std::vector<BoundPort> ports = listen_on({{.endpoint = parse_endpoint(address)}});
  Daemon node(site, "n1");
  node.config["security"] = parse_json(R"({"insecure": true})");
  for (const char* name : {"a", "b"}) node.trial(name, "3s", R"("values": 3000)");
  node.forward({address}, "2m").start();
  Fd collector;
  REQUIRE(eventually([&] {
    collector = Fd(accept4(ports.front().socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    return bool{collector};
  }));
  REQUIRE(send_all(collector, frame(FrameType::welcome, encode(transport::Welcome()))));

  // What was sampled before the welcome is a true backlog, which ends with a frame of data.
  bool has_caught_up = false;
  std::string large_frames;
  std::string unread;
  CHECK(eventually(
      [&] {
        std::array<char, 64 << 10> buffer{};
        const ssize_t size = recv(collector.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
        unread.append(buffer.data(), std::max<ssize_t>(size, 0));
        while (const auto header = transport::parse_frame_header(unread)) {
          if (unread.size() < header->size + header->payload_size) break;
          if (has_caught_up && header->payload_size > 16 << 10) large_frames += unread.front();
          has_caught_up = has_caught_up || header->type == FrameType::data;
          unread.erase(0, header->size + header->payload_size);
        }
        return large_frames.size() >= 3;
      },
      30s));
  CHECK_THAT(large_frames, !has_text("B"));
}

TEST_CASE("a node that is renamed by reloads does not miss its old names") {
  const Scratch site;
  Daemon node(site, "node");
  impatient(node, "1s").trial("t", "1ms").store("csv").start();
  for (int round = 0; round < 6; ++round) {
    const std::string name = fmt::format("n{}", round);
    node.config["producer"] = name;
    REQUIRE(node.reload().status == 0);
    REQUIRE(node.takes_samples(name + "/t", 10));
  }
  REQUIRE(node.takes_samples("n5/t", 2500));
  CHECK_THAT(node.tessera({"status"}).err, !has_text("silent"));
  CHECK_THAT(node.tessera({"ctl", "forget", "n[0-5]"}).err, has_text("no known node matches"));
}

TEST_CASE("a collector whose own clock is wrong says so, and keeps its nodes fresh") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start(shifted_clock(site, "shift", 0s));
  std::list<Daemon> nodes;
  for (const char* name : {"a", "b", "c"})
    nodes.emplace_back(site, name).trial("t", "100ms").forward({collector.address()}).start();
  REQUIRE(collector.takes_samples("c/t", 2));
  shifted_clock(site, "shift", year);
  CHECK(complains(collector, "this machine's clock differs from most nodes'"));
  CHECK(eventually([&] { return collector.latest("a/t")["stale"] == false; }));
  shifted_clock(site, "shift", 0s);
  CHECK(becomes_well(collector));
}

TEST_CASE("a node that floods with values is slowed and named, and delays no other") {
  const bool through_relay = GENERATE(false, true);
  CAPTURE(through_relay);
  const Scratch site;
  Daemon collector(site, "collector");
  // The store takes 200,000 values a second, and the flood has ten times that.
  collector.listen().store("slow").config["stores"][0]["options"]["value_cost"] = "5us";
  collector.start();
  Daemon relay(site, "relay");
  if (through_relay) relay.listen().forward({collector.address()}).start();
  const std::string upstream = through_relay ? relay.address() : collector.address();
  Daemon good(site, "good");
  good.trial("t", "100ms").forward({upstream}).start();
  REQUIRE(collector.takes_samples("good/t", 2));

  // These values never change, so they take next to no bytes.
  std::string stat = "cpu  1 2 3 4 5 6 7 8 9 10\n";
  for (int cpu = 0; cpu < 1024; ++cpu) stat += fmt::format("cpu{} 1 2 3 4 5 6 7 8 9 10\n", cpu);
  site.write("tree/proc/stat", stat);
  Daemon flood(site, "flood");
  flood.needs_speed = true;
  flood.config["root"] = site / "tree";
  flood.sampler("cpustat", R"("plugin": "cpustat", "interval": "5ms")").forward({upstream}).start();

  const Daemon& receiver = through_relay ? relay : collector;
  CHECK(complains(receiver, "are more than its share, so it is slowed"));
  CHECK_THAT(collector.tessera({"status"}).err, !has_text("node good"));
  const uint64_t last = good.latest_seq("t") + 30;
  // It is let through in bursts, and none of them may make it look well.
  REQUIRE(eventually([&] {
    CHECK(receiver.health("producers", "flood")["slowed"] == 1);
    return count_of(slurp(collector.path("slow")), "good ") >= last;
  }));

  std::istringstream lines(slurp(collector.path("slow")));
  int64_t latest_ms = 0;
  std::string producer;
  for (int64_t seq = 0, late = 0; lines >> producer >> seq >> late;) {
    latest_ms = std::max(latest_ms, late);
  }
  // Each tier lets the flood put it a second and a quarter of a million values behind.
  CHECK(latest_ms < (through_relay ? 10'000 : 5'000));
  CHECK(collector.health("producers", "flood")["missing"] == 0);
  CHECK(collector.latest_seq("flood/cpustat") > 50);
}

}  // namespace
}  // namespace tessera::test
