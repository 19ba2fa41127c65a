// Tessera's LDMS server and its reader, against each other and against a peer driven by hand.
#include <sys/stat.h>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/e2e/site/munged.hpp"
#include "tests/transport/ldms/peer.hpp"
#include "transport/ldms/auth.hpp"
#include "transport/ldms/image_reader.hpp"
#include "transport/munge/munge.hpp"

namespace tessera::test {
namespace {

using namespace ldms;

bool has_fault(const Daemon& collector, const std::string& address, const std::string& text) {
  return eventually([&] {
    return collector.health("sources", address)["detail"].asString().find(text) !=
           std::string::npos;
  });
}

TEST_CASE("stock layouts hold the right values, also with a CPU offline and an interface missing") {
  const Scratch site;
  Daemon node(site, "node1");
  node.config["root"] = write_node_tree(site);
  node.config["component_id"] = 9;
  node.store("csv").config["stores"][0]["options"]["layout"] = "ldms";
  stock_layout(node, "procstat", R"("schema": "procstat_x86", "cpus": 4)");
  stock_layout(node, "procnetdev", R"("rows": "ib0,eth0")");
  for (const char* layout : {"procstat2", "procnetdev2", "loadavg"}) stock_layout(node, layout);
  node.start();
  for (const char* set : {"procstat", "procnetdev", "procstat2", "procnetdev2", "loadavg"})
    REQUIRE(node.takes_samples(set, 1));

  const Json::Value values = node.latest("procstat")["values"];
  CHECK(values["per_core_user"] == parse_json("[10, null, 20, null]"));
  CHECK(node.latest("procnetdev")["values"]["rx_bytes#ib0"].isNull());
  node.stop();
  const auto line = [&](const std::string& schema, size_t index) {
    const std::string text = split(slurp(node.csv_folder() + "/csv/" + schema), '\n').at(index);
    return text.substr(text.find(",node1,") + 1);
  };
  CHECK(line("procstat_x86", 1)
            .starts_with("node1,9,0,0,2,1,30,1,2,3,4,5,6,7,8,9,474,962,708,3,0,321,1,0,1,0,10,0,20,"
                         "0,1,0,0,0,2,"));
  CHECK(line("procstat2", 3) == "node1,9,0,0,2,cpu2,20,0,0,0,0,0,0,0,0,0,962,1798193394,708,3,0");
  CHECK(line("procnetdev", 1) ==
        "node1,9,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,101,102,0,0,0,0,0,0,109,110,0,0,0,0,0,0");
  CHECK(line("procnetdev2", 1) == "node1,9,0,0,0,lo,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16");
  CHECK(line("loadavg", 1) == "node1,9,0,0,0.25,1.5,2.75,3,176,6040");
}

TEST_CASE("pulled and native meminfo share a table, and labels stay text on the way") {
  const Scratch site;
  const std::string label = "a\"b,<script>\x1b[31m";
  Daemon collector(site, "collector");
  Daemon pulled(site, "pulled");
  Daemon native(site, "native");
  pulled.config["root"] = native.config["root"] = write_node_tree(site);
  pulled.config["component_id"] = 12;
  site.write("job", "");
  stock_layout(serve_ldms(pulled), "meminfo")
      .trial("t", "200ms", R"("label": "a\"b,<script>\u001b[31m",)" + option("job", site / "job"))
      .start();
  pull_ldms(collector.listen().store("sqlite"), ldms_address(pulled)).start();
  native.forward({collector.address()})
      .sampler("meminfo", R"("plugin": "meminfo", "interval": "200ms")")
      .start();
  for (const char* set : {"pulled/meminfo", "native/meminfo", "pulled/t"})
    REQUIRE(collector.takes_samples(set, 3));
  CHECK(collector.latest("pulled/t")["rows"][label]["echo"] == label);
  CHECK(collector.tessera({"status"}).status == 0);
  collector.stop();

  const auto lines = sql(collector.database(),
                         "SELECT producer, max(MemFree) AS free, max(job_id) AS job, "
                         "max(component_id) AS id FROM meminfo GROUP BY 1");
  CHECK(lines == std::vector<Line>{
                     {{"producer", "native"}, {"free", "2048"}, {"job", "NULL"}, {"id", "NULL"}},
                     {{"producer", "pulled"}, {"free", "2048"}, {"job", "42"}, {"id", "12"}}});
  CHECK(sql(collector.database(), "SELECT * FROM tessera__metrics WHERE table_name = 'meminfo'")
            .size() == 4);
}

TEST_CASE("a collector redials, follows the directory, and stores no sample twice") {
  const Scratch site;
  Daemon node(site, "node");
  Daemon collector(site, "collector");
  serve_ldms(node)
      .trial("slow", "1h", "", R"("offset": "-1s")")
      .trial("quick", "100ms")
      .trial("unwanted", "100ms");
  // The same source twice: two routes to each set.
  pull_ldms(collector.store("sqlite"), ldms_address(node),
            R"("instances": ["*/quick", "*/later"])");
  pull_ldms(collector, ldms_address(node), R"("instances": "*/quick", "interval": "30ms")").start();
  REQUIRE(has_fault(collector, ldms_address(node), "refused"));
  CHECK(collector.tessera({"status"}).status == 1);

  node.start();
  REQUIRE(collector.takes_samples("quick", 3));
  node.trial("later", "100ms").reload();
  REQUIRE(collector.takes_samples("later", 3));
  node.trial("later", "100ms", R"("values": 5)").reload();
  REQUIRE(eventually([&] { return collector.latest("later")["values"].isMember("v4"); }));
  node.kill();
  node.start();
  REQUIRE(collector.takes_samples("quick", 3));
  for (int round = 0; round < 3; ++round) {
    round == 1 ? collector.kill() : collector.stop();
    REQUIRE(collector.start().takes_samples("quick", 2));
  }
  site.remove("node/plugins.d/later.json");
  node.reload();
  CHECK(eventually([&] { return collector.health("sources", ldms_address(node))["sets"] == 1; }));
  collector.stop();

  const std::string database = collector.database();
  CHECK(
      sql(database, "SELECT 1 FROM trial GROUP BY set_name, time_ns HAVING count(*) > 1").empty());
  CHECK(sql(database, "SELECT 1 FROM trial GROUP BY set_name, epoch HAVING count(*) != max(seq)")
            .empty());
  CHECK(sql(database, "SELECT DISTINCT set_name FROM trial").size() == 2);
}

TEST_CASE("a sample that is still the latest after the collector's restart is not stored again") {
  const Scratch site;
  Daemon node(site, "node");
  Daemon collector(site, "collector");
  serve_ldms(node).trial("t", "500ms").config["forward"] =
      parse_json(R"({"every": "10s", "to": ")" + free_address() + "\"}");
  node.start();
  pull_ldms(collector.store("sqlite"), ldms_address(node)).start();
  REQUIRE(collector.takes_samples("t", 1));
  pause_sampler(node, "t");
  REQUIRE(eventually(
      [&] { return collector.latest("t")["values"]["v0"] == node.latest("t")["values"]["v0"]; }));
  collector.stop();
  collector.start();
  REQUIRE(eventually([&] { return collector.health("sources", ldms_address(node))["sets"] >= 1; }));
  node.tessera({"ctl", "resume", "t"});
  REQUIRE(collector.takes_samples("t", 1));
  collector.stop();
  REQUIRE(sql(collector.database(), "SELECT 1 FROM trial").size() >= 2);
  CHECK(sql(collector.database(), "SELECT 1 FROM trial GROUP BY time_ns HAVING count(*) > 1")
            .empty());
}

TEST_CASE("a node that forwards is not stored a second time by pulling it") {
  const Scratch site;
  Daemon node(site, "node");
  Daemon collector(site, "collector");
  serve_ldms(node)
      .forward({collector.listen().store("sqlite").start().address()})
      .trial("t", "100ms")
      .start();
  REQUIRE(collector.takes_samples("t", 2));
  pull_ldms(collector, ldms_address(node), R"("interval": "100ms", "offset": "80ms")").reload();
  REQUIRE(eventually([&] { return collector.health("sources", ldms_address(node))["sets"] >= 1; }));
  REQUIRE(collector.takes_samples("t", 10));
  const std::string from_now =
      fmt::format("SELECT DISTINCT epoch FROM trial WHERE time_ns > {}", wall_now().count());
  REQUIRE(collector.takes_samples("t", 10));
  collector.stop();
  CHECK(sql(collector.database(), from_now).size() == 1);
}

TEST_CASE("a node that is forwarded and pulled is stored once, also after an outage") {
  const std::string outage = GENERATE("from the start", "later", "with a restart");
  CAPTURE(outage);
  const Scratch site;
  Daemon node(site, "node");
  Daemon collector(site, "collector");
  Proxy link(collector.listen().store("sqlite").address());
  link.stall(outage == "from the start");
  serve_ldms(node).forward({link.address()}, "1s").trial("t", "50ms").start();
  pull_ldms(collector, ldms_address(node), R"("interval": "200ms", "offset": "20ms")").start();
  REQUIRE(collector.takes_samples("t", 10));
  link.stall(true);
  REQUIRE(collector.takes_samples("t", 40));  // which can only have been pulled
  CHECK(collector.health("producers", "node")["ok"] == 1);
  if (outage == "with a restart") {
    collector.stop();
    REQUIRE(collector.start().takes_samples("t", 10));
  }
  link.cut();
  link.stall(false);
  const uint64_t last = pause_sampler(node, "t");
  REQUIRE(eventually([&] { return node.health("sinks", "forward")["lag"] == 0; }));
  CHECK(collector.health("producers", "node")["missing"] == 0);
  collector.stop();
  const Seqs stored = trial_in_sqlite(collector);
  require_whole(stored, 1, last);
  CHECK(stored.begin()->second.size() == last);
}

TEST_CASE("a pulled copy with zeros for absent values does not displace the forwarded sample") {
  const Scratch site;
  Daemon node(site, "node");
  Daemon collector(site, "collector");
  Proxy link(collector.listen().store("sqlite").address());
  node.sampler("net", R"("plugin": "netdev", "interval": "50ms",
                         "ldms": {"layout": "procnetdev", "rows": "lo,absent0"})");
  serve_ldms(node).forward({link.address()}, "1s").trial("t", "50ms").start();
  REQUIRE(collector.start().takes_samples("net", 2));
  pull_ldms(collector, ldms_address(node), R"("interval": "50ms")").reload();
  REQUIRE(collector.takes_samples("net", 10));
  const uint64_t before = collector.latest_seq("net");
  link.stall(true);
  REQUIRE(collector.takes_samples("t", 40));
  link.cut();
  link.stall(false);
  const uint64_t last = pause_sampler(node, "net");
  REQUIRE(eventually([&] { return collector.latest_seq("net") == last; }));
  collector.stop();
  const auto stored =
      sql(collector.database(),
          R"(SELECT count(*) AS n, count("rx_bytes#absent0") AS zeros FROM procnetdev)");
  CHECK(last > before + 30);
  CHECK(stored.at(0) == Line{{"n", std::to_string(last)}, {"zeros", "0"}});
}

TEST_CASE("lookups, reads, pushes and notices follow the protocol") {
  const Scratch site;
  Daemon node(site, "n");
  serve_ldms(node).trial("a", "50ms").trial("b", "50ms").start();
  REQUIRE((node.takes_samples("a", 1) && node.takes_samples("b", 1)));
  LdmsPeer peer = LdmsPeer::dial(ldms_address(node));

  for (const auto& [text, flags, status] : {std::tuple("n/c", 0, ENOENT),
                                            {"(", 2, EINVAL},
                                            {"(a{99}){99}", 2, EINVAL},
                                            {"tri", 1, ENOENT}}) {
    peer.ask_for(text, flags);
    CHECK(peer.message().status == static_cast<uint32_t>(status));
  }
  peer.ask_for("^tri", by_schema | by_pattern);
  const Offer offer = parse_offer(peer.frame());
  CHECK((offer.more && offer.instance == "n/a"));
  CHECK_FALSE(parse_offer(peer.frame()).more);
  const auto size = static_cast<uint32_t>(offer.image_size());
  CHECK(peer.read({offer.key, 0, size}).data.size() == size);
  CHECK(peer.read({offer.key, 1, size}).status == ReadStatus::out_of_range);
  CHECK(peer.read({offer.key, UINT64_MAX, 2}).status == ReadStatus::out_of_range);
  // A key holds only where it was given.
  CHECK(LdmsPeer::dial(ldms_address(node)).read({offer.key, 0, 8}).status ==
        ReadStatus::unknown_key);

  std::string request("\0\3\0\0\0\0\0\x4c", 8);
  put_big<uint32_t>(request.append(40, '\0'), 2);
  put_big<uint32_t>(request, 36);
  put_word(request, offer.set_id);
  put_big<uint32_t>(request += "READERID", 3);
  peer.send(request);
  uint64_t generation = 0;
  for (int count = 0; count < 30; ++count) {
    const Message push = peer.message();
    REQUIRE((push.command == Command::push && push.body.starts_with("READERID")));
    CHECK(std::exchange(generation, SlotHead::of(push.body.substr(20)).generation) < generation);
  }
  site.remove("n/plugins.d/a.json");
  node.reload();
  Message notice = peer.message();
  while (notice.command == Command::push) notice = peer.message();
  CHECK((notice.command == Command::set_deleted && up_to_nul(notice.body.substr(4)) == "n/a"));
  CHECK(peer.read({offer.key, 0, 8}).status == ReadStatus::unknown_key);
}

TEST_CASE("ovis admits only peers with the secret, and refuses a reflected challenge") {
  const Scratch site;
  const std::string secret = "the-site's-secret";
  Daemon node(site, "n");
  serve_ldms(node, "ovis").trial("t", "100ms").config["ldms"]["secret_file"] =
      write_secret(site, "secret", secret);
  const std::string address = ldms_address(node.start());

  SECTION("between two daemons") {
    Daemon collector(site, "collector");
    pull_ldms(collector, address).start();
    CHECK(has_fault(collector, address, "Auth mismatch"));
    collector.config["ldms"]["auth"] = "ovis";
    collector.config["ldms"]["secret_file"] = write_secret(site, "other", "another-secret");
    collector.reload();
    CHECK(has_fault(collector, address, "while authenticating"));
    CHECK(collector.latest("t").isNull());
    collector.config["ldms"]["secret_file"] = site / "secret";
    collector.reload();
    CHECK(collector.takes_samples("t", 2));
    CHECK(collector.log().find(secret) == std::string::npos);
  }
  SECTION("no request is answered before authentication ends") {
    LdmsPeer peer = LdmsPeer::dial(address, "ovis");
    peer.token();
    peer.send_token(std::string("\1\0\0\0", 4) + "12345678");
    peer.send({1, Command::directory, 0, std::string(4, '\0')});
    CHECK_FALSE(peer.next());  // not even the challenge
  }
  SECTION("its own challenge is not answered on another connection") {
    LdmsPeer first = LdmsPeer::dial(address, "ovis");
    LdmsPeer second = LdmsPeer::dial(address, "ovis");
    const std::string challenge = second.token();
    ByteReader number(std::string_view(challenge).substr(4));
    second.send_token(std::string("\2\0\0\0", 4) +
                      ovis_response(take_big<uint64_t>(number), secret) + '\0');
    second.send_token(first.token());
    CHECK_FALSE(second.next());
    CHECK(eventually([&] { return count_of(node.log(), "sent back a challenge") == 1; }));
  }
  SECTION("a large frame before authentication closes the connection") {
    LdmsPeer peer(connect_to(address));
    peer.send(std::string("\0\1\0\0\0\1\0\0", 8));
    CHECK_FALSE(peer.next());
  }
  CHECK(node.takes_samples("t", 1));
}

TEST_CASE("munge checks the realm, the sets' mode, and which connection a credential is for") {
  if (!find_program("munged")) SKIP_TEST("there is no munged");
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  const Munged munged(site, "munge");
  Daemon node(site, "n");
  Daemon collector(site, "collector");
  serve_ldms(node, "munge").trial("t", "100ms");
  collector.config["ldms"]["auth"] = "munge";
  node.config["ldms"]["munge_socket"] = collector.config["ldms"]["munge_socket"] = munged.socket();
  const std::string address = ldms_address(node);
  pull_ldms(collector, address);

  SECTION("the same realm") {
    node.start();
    CHECK(collector.start().takes_samples("t", 2));
    LdmsPeer peer = LdmsPeer::dial(address, "munge");
    peer.send_token(
        munge::encode(munged.socket(), std::string("\2\0\0\1\x7f\0\0\1", 8).append(8, '\0')) +
        '\0');
    CHECK_FALSE(peer.next());
    CHECK(eventually([&] { return count_of(node.log(), "made for another connection") == 1; }));
  }
  SECTION("another realm") {
    const Munged other(site, "other");
    collector.config["ldms"]["munge_socket"] = other.socket();
    node.start();
    CHECK(has_fault(collector.start(), address, "while authenticating"));
    CHECK(collector.latest("t").isNull());
  }
  SECTION("a user without the right to read") {
    if (geteuid() == 0) collector.config["user"] = "nobody";
    node.config["ldms"]["uid"] = node.config["ldms"]["gid"] = 54321;
    REQUIRE(node.start().takes_samples("t", 1));
    REQUIRE(reaches_state(collector.start(), "sources", address, "connected"));
    REQUIRE(node.takes_samples("t", 3));
    CHECK(collector.health("sources", address)["sets"] == 0);
    CHECK(has_fault(collector, address, "shows no sets to uid"));
    node.config["ldms"]["perm"] = "0444";
    node.reload();
    CHECK(collector.takes_samples("t", 2));
  }
}

TEST_CASE("mistakes in the key ldms are named") {
  const auto [section, plugin_key, cause] = GENERATE(table<std::string, std::string, std::string>({
      {R"("listen": "127.0.0.1:411")", "", "'auth' is missing"},
      {R"("auth": "mung", "listen": "127.0.0.1:411")", "", "did you mean 'munge'"},
      {R"("auth": "ovis", "listen": "127.0.0.1:411")", "", "ovis needs secret_file"},
      {R"("auth": "ovis", "secret_file": "open", "listen": "127.0.0.1:411")", "", "chmod 600"},
      {R"("auth": "none")", "", "needs listen or pull"},
      {R"("auth": "none", "listen": ["127.0.0.1:411", "127.0.0.1:411"])", "", "listened on twice"},
      {R"("auth": "none", "listen": "127.0.0.1:411", "perm": "0999")", "", "octal"},
      {R"("auth": "none", "pull": {"from": "n[1-3]"})", "", "not HOST:PORT"},
      {R"("auth": "none", "pull": {"from": "n[0-18446744073709551615]:411"})", "",
       "over 65536 hosts"},
      {R"("auth": "none", "pull": {"from": ["n[1-3]:411", "n2:411"]})", "", "n2:411 is repeated"},
      {R"("auth": "none", "pull": {"from": "n:411", "counters": ["a", "io:"]})", "",
       "'io:' is neither SCHEMA:METRIC nor METRIC"},
      {R"("auth": "none", "pull": {"from": "n:411", "counters": ":reads"})", "",
       "neither SCHEMA:METRIC"},
      {R"("auth": "none", "pull": {"from": "n:411", "counters": "io:read[12"})", "",
       "is not closed"},
      {R"("auth": "none", "pull": {"from": "n:411", "counters": "reads\\"})", "",
       "ends in a backslash"},
      {R"("auth": "none", "pull": {"from": "n:411", "counters": []})", "", "the list is empty"},
      {"", R"("layout": "procstat3")", "did you mean 'procstat"},
      {"", R"("layout": "vmstat")", "for the plugin vmstat"},
      {"", R"("layout": "meminfo", "cpus": 2)", "no arrays by CPU"},
  }));
  const Scratch site;
  site.write("open", "secretword=12345678\n");
  chmod((site / "open").c_str(), 0644);
  site.write("tesserad.json", section.empty() ? "{}" : "{\n\"ldms\": {" + section + "}}");
  if (!plugin_key.empty())
    site.write("plugins.d/m.json", "{\"plugin\": \"meminfo\",\n\"ldms\": {" + plugin_key + "}}");
  const Outcome outcome = run_tessera({"check", "--config", site.path()});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, has_text(".json:2: ldms") && has_text(cause));
}

TEST_CASE("a host list names each source") {
  const Scratch site;
  site.write(
      "tesserad.json",
      R"({"ldms": {"auth": "none", "pull": {"from": ["r[1-2]n[09-10],x:411", "[::1]:412"]}}})");
  Words sources;
  for (const Json::Value& line :
       parse_json_lines(run_tessera({"check", "--config", site.path(), "--format", "json"}).out)) {
    if (line["role"] == "ldms.pull") sources.push_back(line["name"].asString());
  }
  CHECK(sources == Words{"r1n09:411", "r1n10:411", "r2n09:411", "r2n10:411", "x:411", "[::1]:412"});
}

}  // namespace
}  // namespace tessera::test
