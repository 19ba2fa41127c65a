// Keys for single nodes, and shutting nodes out.
#include <sys/stat.h>

#include "core/base/text.hpp"
#include "core/codec/encoder.hpp"
#include "tests/e2e/site/checks.hpp"
#include "transport/key_derivation.hpp"

namespace tessera::test {
namespace {

using transport::FrameType;

std::string hexadecimal(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

struct KeyedSite {
  KeyedSite() { collector.listen().store("csv").start(); }

  std::string node_key(const std::string& name, int generation = 1) const {
    std::string path = site / fmt::format("{}.{}.key", name, generation);
    REQUIRE(run_tessera({"keygen", path, "--node", name, "--from", site / "site.key",
                         "--generation", std::to_string(generation)})
                .status == 0);
    return path;
  }

  Daemon& join(Daemon& node, const std::string& key) const {
    node.config["security"]["key_file"] = key;
    return node.trial("t", "20ms").forward({collector.address()}).start();
  }

  void revoke(const std::string& entry) {
    (collector.config["security"]["revoked"] = Json::arrayValue).append(entry);
    REQUIRE(collector.reload().status == 0);
  }

  bool hears(const std::string& node) const { return collector.takes_samples(node + "/t", 3); }

  /// OpenSSL's own client sends the bytes, and ends when the collector closes the connection.
  Outcome send_with(const std::string& identity, const std::string& secret,
                    const std::string& bytes, const std::string& groups = "X25519") const {
    site.write("bytes", bytes + frame(FrameType::data, "\x7f"));
    return run(
        {"sh", "-c",
         R"(openssl s_client -connect "$0" -tls1_3 -psk_identity "$1" -psk "$2" -groups "$3" -ign_eof <"$4")",
         collector.address(), identity, hexadecimal(secret), groups, site / "bytes"});
  }

  Scratch site;
  Daemon collector{site, "collector"};
};

std::string hello(const std::string& name, bool is_partner = false) {
  return frame(FrameType::hello, encode(transport::Hello{name, wall_now(), 1s, 20s, is_partner}));
}

std::string sample_frame(const Words& producers) {
  std::string payload;
  codec::Encoder encoder;
  for (const std::string& producer : producers) {
    Sample sample{.seq = 1, .time = wall_now()};
    sample.reset(make_set({{producer, 1},
                           "forged",
                           1,
                           1s,
                           share_schema({"forged", {gauge("x", "", "")}}),
                           share_labels({})}));
    encoder.add(sample, payload);
  }
  return frame(FrameType::data, payload);
}

TEST_CASE_METHOD(KeyedSite,
                 "a node's key is the site key's HKDF, and publishes only as that node") {
  const Key key = read_key(node_key("n1"));
  const Outcome expected =
      run({"openssl", "kdf", "-keylen", "32", "-kdfopt", "digest:SHA256", "-kdfopt",
           "hexkey:" + std::string(trimmed(slurp(site / "site.key"))), "-kdfopt",
           "info:tessera node key/1/n1", "-binary", "HKDF"});
  CHECK(hexadecimal(key.secret) == hexadecimal(expected.out));

  const std::string identity = transport::tls_identity(key);
  const std::string secret = transport::tls_secret(key);
  send_with(identity, secret, hello("n1") + sample_frame({"n2", "n1", "collector"}));
  CHECK(collector.latest_seq("n1/forged") == 1);
  CHECK(collector.health("peers", "n1")["refused"] == 2);
  CHECK_THAT(collector.log(), has_text("its samples of n2 are refused"));

  CHECK_THAT(send_with(identity, secret, hello("n2") + sample_frame({"n2"})).out,
             has_text("has the key of n1"));
  CHECK_THAT(send_with(identity, secret, hello("n1", true)).out,
             has_text("a partner needs the site key"));
  const std::string site_identity = identity.substr(0, identity.find('/'));
  for (const std::string& other : {site_identity, site_identity + "/1/n2", site_identity + "/2/n1",
                                   site_identity + "/1/", site_identity + "/"})
    CHECK_THAT(send_with(other, secret, hello("n2") + sample_frame({"n2"})).out, !has_text("TSRA"));
  CHECK(collector.latest("n2/forged").isNull());
  CHECK(collector.latest("collector/forged").isNull());
}

TEST_CASE_METHOD(KeyedSite,
                 "a revoked node is shut out at a reload, and comes back whole with a new key") {
  Daemon lost(site, "n1");
  Daemon other(site, "n2");
  Daemon shared(site, "n3");
  const std::string old_key = node_key("n1");
  join(lost, old_key);
  join(other, node_key("n2"));
  join(shared, site / "site.key");
  for (const char* node : {"n1", "n2", "n3"}) REQUIRE(hears(node));

  revoke("n[1,7]");
  CHECK(collector.health("peers", "n1")["connections"] == 0);
  CHECK(eventually([&] { return count_of(lost.log(), "n1 is revoked") > 0; }));
  CHECK_THAT(collector.health("daemon")["detail"].asString(), !has_text("revoked"));
  const uint64_t last = collector.latest_seq("n1/t");

  revoke("n1/1");
  CHECK(eventually([&] { return count_of(lost.log(), "revoked up to generation 1") > 0; }));
  CHECK(collector.latest_seq("n1/t") == last);
  lost.config["security"]["key_file"] = node_key("n1", 2);
  REQUIRE(lost.reload().status == 0);
  CHECK(hears("n1"));
  const Key old = read_key(old_key);
  CHECK_THAT(send_with(transport::tls_identity(old), transport::tls_secret(old), hello("n1")).out,
             has_text("revoked"));

  for (Daemon* node : {&other, &shared}) CHECK(count_of(node->log(), "forward") == 1);
  for (Daemon* daemon : {&lost, &other, &shared, &collector}) daemon->stop();
  require_whole(trial_in_csv(collector), 3, last);
}

TEST_CASE_METHOD(KeyedSite, "a revoked node says so, also while its other target is down") {
  revoke("n1");
  Daemon node(site, "n1");
  node.config["security"]["key_file"] = node_key("n1");
  node.trial("t", "20ms").forward({collector.address(), free_address()}).start();
  REQUIRE(eventually([&] { return count_of(node.log(), "Connection refused") > 0; }));
  CHECK_THAT(node.tessera({"status"}).out, has_text("n1 is revoked"));
}

TEST_CASE_METHOD(KeyedSite, "a collector names a revoked node until its relay shuts it out too") {
  Daemon relay(site, "relay");
  relay.listen().forward({collector.address()}).start();
  Daemon lost(site, "n1");
  Daemon other(site, "n2");
  for (Daemon* node : {&lost, &other}) node->trial("t", "20ms").forward({relay.address()}).start();
  for (const char* node : {"n1", "n2"}) REQUIRE(hears(node));
  const auto detail = [&] { return collector.health("daemon")["detail"].asString(); };

  collector.config["alerts"]["silent_after"] = "1h";
  revoke("n[1,7]");
  CHECK(eventually([&] { return detail().ends_with("the samples of revoked nodes: n1"); }));
  CHECK(eventually([&] {
    const Outcome status = collector.tessera({"status"});
    return status.status == 1 && count_of(status.err, "revoked nodes: n1") == 1;
  }));

  relay.config["security"]["revoked"] = "n1";
  REQUIRE(relay.reload().status == 0);
  CHECK(eventually([&] { return detail().empty(); }));
}

TEST_CASE_METHOD(KeyedSite, "a site key that is withdrawn takes its nodes' keys with it") {
  Daemon node(site, "n1");
  join(node, node_key("n1"));
  REQUIRE(hears("n1"));
  run_tessera({"keygen", site / "new.key"});
  collector.config["security"]["key_file"] = site / "new.key";
  REQUIRE(collector.reload().status == 0);
  CHECK(collector.health("peers", "n1")["connections"] == 0);
  CHECK(eventually([&] { return count_of(node.log(), "same site key") > 0; }));
}

TEST_CASE_METHOD(KeyedSite, "TLS takes X25519, or P-256 from a peer that has only that") {
  const Key key = read_key(site / "site.key");
  const auto greet_with = [&](const std::string& groups) {
    return send_with(transport::tls_identity(key), transport::tls_secret(key), hello("n1"), groups)
        .out;
  };
  CHECK_THAT(greet_with("P-521:X25519"), has_text("TSRA") && has_text("X25519"));
  CHECK_THAT(greet_with("P-256"), has_text("TSRA") && has_text("prime256v1"));
  CHECK_THAT(greet_with("P-521"), !has_text("TSRA"));
}

TEST_CASE_METHOD(KeyedSite, "a key or a revocation that cannot work is refused with its cause") {
  const std::string key = node_key("n1");
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--node", "n2"}, "--from is required"},
           {{"--from", site / "site.key"}, "--node is required"},
           {{"--node", "n[1-9]", "--from", site / "site.key"}, "one node"},
           {{"--node", "a/b", "--from", site / "site.key"}, "no '/'"},
           {{"--node", "n*", "--from", site / "site.key"}, "not the name of one node"},
           {{"--node", "a b", "--from", site / "site.key"}, "not the name of one node"},
           {{"--node", "n2", "--from", key}, "not a site key"},
           {{"--node", "n2", "--from", site / "site.key", "--generation", "0"}, "from 1 to"}}) {
    Words command = {"keygen", site / "bad.key"};
    command.insert(command.end(), words.begin(), words.end());
    const Outcome outcome = run_tessera(command);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, has_text(cause));
  }
  CHECK_FALSE(path_exists(site / "bad.key"));

  const auto check = [&](const std::string& name, const std::string& text, bool listens = false,
                         const char* revoked = "n9") {
    Daemon daemon(site, name);
    site.write("typed.key", text);
    chmod((site / "typed.key").c_str(), 0600);
    daemon.config["security"]["key_file"] = site / "typed.key";
    daemon.config["security"]["revoked"] = revoked;
    (listens ? daemon.listen() : daemon).write_config();
    return daemon.tessera({"check"}).err;
  };
  const std::string text = slurp(key);
  CHECK(check("n1", "\xef\xbb\xbf\r\n" + tessera::join(split(text, '\n'), " \r\n")).empty());
  CHECK_THAT(check("n2", text), has_text("the key of 'n1', and this daemon is 'n2'"));
  CHECK_THAT(check("n1", text, true), has_text("needs the site key"));
  CHECK_THAT(check("n1", text.substr(0, 80)), has_text("lacks a node key's lines"));
  CHECK_THAT(check("n1", text, false, "n1/x"), has_text("must come a generation"));
  CHECK_THAT(check("n1", text, false, "n[1"), has_text("security.revoked"));
}

}  // namespace
}  // namespace tessera::test
