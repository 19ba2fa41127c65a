// What a collector does with those who are not its peers, and with what its peers send.
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "core/base/process.hpp"
#include "core/codec/encoder.hpp"
#include "core/codec/records.hpp"
#include "tests/e2e/site/checks.hpp"
#include "transport/tls_socket.hpp"

namespace tessera::test {
namespace {

using transport::FrameType;

void make_insecure(Daemon& daemon) {
  daemon.config["security"] = parse_json(R"({"insecure": true})");
}

void use_keys(Daemon& daemon, const Words& files) {
  Json::Value& list = daemon.config["security"]["key_file"] = Json::arrayValue;
  for (const std::string& file : files) list.append(file);
}

TEST_CASE("links with a site key are encrypted") {
  const bool keyed = GENERATE(true, false);
  const Scratch site;
  Daemon collector(site, "collector");
  Daemon node(site, "recognisable");
  for (Daemon* daemon : {&collector, &node}) {
    if (!keyed) make_insecure(*daemon);
  }
  Proxy tap(collector.listen().start().address());
  tap.watch_for("recognisable");
  node.trial("t", "20ms").forward({tap.address()}).start();
  REQUIRE(collector.takes_samples("t", 2));
  CHECK(tap.saw_it() == !keyed);
}

TEST_CASE("strangers get nothing in, delay no real peer and do not flood the log") {
  raise_open_file_limit();
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();

  Daemon wrong_key(site, "wrong_key");
  run_tessera({"keygen", site / "other.key"});
  use_keys(wrong_key, {site / "other.key"});
  Daemon plain(site, "plain");
  make_insecure(plain);
  for (Daemon* stranger : {&wrong_key, &plain}) {
    stranger->trial("t", "20ms").forward({collector.address()}).start();
    REQUIRE(reaches_state(*stranger, "sinks", "forward", "failing"));
    CHECK_THAT(stranger->log(), has_text("site key"));
  }
  std::mt19937 random(4110);
  for (int round = 0; round < 100; ++round) {
    std::string noise(5 + random() % 3000, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    const Fd socket = connect_to(collector.address());
    send_all(socket, round == 0 ? "GET /metrics HTTP/1.0\r\n\r\n" : noise);
    shutdown(socket.get(), SHUT_WR);
    CHECK(read_to_end(socket).size() < 16);  // at most a TLS alert
  }
  std::vector<Fd> silent;
  while (silent.size() < 1000) REQUIRE(silent.emplace_back(connect_to(collector.address())));

  Daemon real(site, "real");
  real.trial("t", "20ms").forward({collector.address()}).start();
  REQUIRE(eventually([&] { return collector.latest_seq("t") > 0; }, 5s));
  CHECK(eventually(
      [&] { return collector.health("daemon")["refused_connections"].asInt() >= 1102; }));
  CHECK(read_to_end(silent.front()).empty());
  collector.stop();
  const Seqs stored = trial_in_csv(collector);
  require_whole(stored, 1, 1);
  CHECK(stored.begin()->first.starts_with("real/"));
  CHECK(count_of(collector.log(), "\n") < 25);
  CHECK(count_of(wrong_key.log(), "\n") < 15);
}

TEST_CASE("past the limit on strangers, the oldest that has shown no key goes at once") {
  raise_open_file_limit();
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().start();
  const transport::TlsContext tls_context({read_key(site / "site.key")});
  transport::TlsSocket slow(connect_to(collector.address()), tls_context, transport::Side::client);
  const std::string hello =
      frame(FrameType::hello, encode(transport::Hello{"n1", wall_now(), 1s, 20s}));
  size_t sent = slow.write(hello);
  char byte = 0;
  REQUIRE(eventually([&] { return recv(slow.fd(), &byte, 1, MSG_PEEK) == 1; }));

  std::vector<Fd> silent;
  while (silent.size() < 2100 && silent.emplace_back(connect_to(collector.address()))) {
  }
  if (silent.size() < 2100) SKIP_TEST("the limit on open files is too low");
  CHECK(read_to_end(silent.front()).empty());
  CHECK_THAT(collector.log(), has_text("refused a connection"));
  REQUIRE(eventually([&] { return sent > 0 || (sent = slow.write(hello)) > 0; }));
  REQUIRE(eventually([&] { return slow.read(&byte, 1) == 1; }));
  CHECK(byte == frame(FrameType::welcome, "")[0]);
}

TEST_CASE("a newer version, and what is past a limit, get a quick refusal with the cause") {
  const Scratch site;
  Daemon collector(site, "collector");
  make_insecure(collector);
  collector.listen().store("csv").start();
  const auto answer_to = [&](const std::string& bytes, bool greeted) {
    const Fd socket =
        greeted ? greet(collector.address(), "peer") : connect_to(collector.address());
    send_all(socket, bytes);
    return read_to_end(socket);
  };
  const auto definition = [](codec::Record record, std::string body, uint64_t number) {
    put_varint(body, number);
    std::string payload(1, static_cast<char>(record));
    put_string(payload, body);
    return frame(FrameType::data, payload);
  };

  CHECK_THAT(answer_to(frame(FrameType::hello, "TSRA\x02 and more"), false),
             has_text("protocol version 2"));
  CHECK_THAT(answer_to(frame(FrameType::data, "x"), false), has_text("does not speak"));
  CHECK_THAT(answer_to("H\xff\x7f", false), has_text("over the limit of 1024"));
  CHECK_THAT(answer_to("D\xff\xff\xff\x7f", true), has_text("over the limit of 33554432"));
  CHECK_THAT(answer_to(definition(codec::schema_record, "\x01s", 16'385), true),
             has_text("16385 metrics are over the limit"));
  CHECK_THAT(answer_to(definition(codec::labels_record, "", 131'073), true),
             has_text("131073 rows are over the limit"));
  CHECK_THAT(read_to_end(greet(collector.address(), std::string(256, 'n'))),
             has_text("longer than the limit of 255 bytes"));
  CHECK(collector.tessera({"ls", "--node", "peer", "--format", "json"}).out.empty());
}

TEST_CASE("names and labels from a peer stay text in stores, logs and terminals") {
  const std::string nasty = "=cmd|'/c x'!A1\"; DROP TABLE t; --,\n\x1b[2J../../<script>";
  const Scratch site;
  Daemon collector(site, "collector");
  make_insecure(collector);
  collector.listen().store("sqlite").store("csv").start();

  Sample sample{.seq = 1, .time = wall_now(), .job_id = nasty};
  const Schema schema{"../" + nasty, {gauge(nasty, nasty, nasty)}, nasty, {gauge("-1+1", "", "")}};
  sample.reset(make_set({{nasty}, nasty, 1, 1s, share_schema(schema), share_labels({nasty})}));
  tessera_set cells = sample.writable();
  tessera_put(&cells, 0, 7);
  std::string payload;
  codec::Encoder().add(sample, payload);
  const Fd socket = greet(collector.address(), nasty);
  send_all(socket, frame(FrameType::data, payload) + frame(FrameType::data, "\x7f"));
  read_to_end(socket);

  CHECK(collector.latest("=*")["rows"].getMemberNames() == Words{nasty});
  for (const Words& command : std::vector<Words>{{"ls"}, {"ls", "-l"}, {"status"}}) {
    const std::string shown = collector.tessera(command).out;
    CHECK_THAT(shown, has_text("\\x1b[2J"));
    CHECK(count_of(shown, "\x1b") == 0);
  }
  collector.stop();
  CHECK_THAT(collector.log(), has_text("\\x0a\\x1b[2J"));

  const Outcome query =
      run_tessera({"query", schema.name, "--store", collector.database(), "--format", "json"});
  const Json::Value stored = parse_json(query.out);
  CHECK(stored["producer"] == nasty);
  CHECK(stored["job_id"] == nasty);
  CHECK(stored["values"][nasty] == 7);
  std::vector<Line> lines;
  for (const std::string& name : list_directory(collector.csv_folder())) {
    CHECK(name.find_first_of("\n\x1b\"<") == std::string::npos);
    if (name.starts_with('_'))
      lines = csv_lines(collector.csv_folder(), name.substr(0, name.find('.')));
  }
  REQUIRE(lines.size() == 1);
  CHECK(lines[0]["row_label"] == "'" + nasty);
  CHECK(lines[0]["'" + nasty] == "7");
  CHECK(lines[0].contains("'-1+1"));
}

TEST_CASE("a key that others can read, or a plugin that others can write, is refused") {
  const Scratch site;
  Daemon node(site, "node");
  std::filesystem::copy_file(build_path("lib/tessera/loadavg.so"), site / "own.so");
  node.sampler("own", option("plugin", site / "own.so")).write_config();
  CHECK(node.tessera({"check"}).status == 0);

  const auto [file, mode, message] =
      GENERATE(table<std::string, mode_t, std::string>({{"site.key", 0644, "run: chmod 600"},
                                                        {"site.key", 0640, "run: chmod 600"},
                                                        {"own.so", 0757, "run: chmod go-w"},
                                                        {"own.so", 0775, "run: chmod go-w"},
                                                        {".", 0777, "run: chmod o-w"}}));
  chmod((site / file).c_str(), mode);
  const Outcome refused = run({build_path("bin/tesserad"), "--config", node.path()});
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, has_text(message));
}

TEST_CASE("a node loads OpenSSL only once it has a key") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Daemon node(site, "node");
  const Json::Value with_key = std::exchange(node.config["security"], Json::objectValue);
  node.config["security"]["insecure"] = true;
  node.trial("t", "100ms").forward({collector.address()}).start();
  REQUIRE(node.takes_samples("t", 2));
  const auto maps_openssl = [&] {
    const pid_t worker = node.children("tessera-worker").at(0);
    return count_of(slurp(fmt::format("/proc/{}/maps", worker)), "libcrypto") > 0;
  };
  CHECK_FALSE(maps_openssl());

  node.config["security"] = with_key;
  REQUIRE(node.reload().status == 0);
  REQUIRE(collector.takes_samples("t", 2));
  CHECK(maps_openssl());
}

TEST_CASE("a site key is rotated with reloads alone, and no gap") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Daemon node(site, "node");
  node.trial("t", "10ms").forward({collector.address()}).start();
  const std::string old_key = site / "site.key";
  const std::string new_key = site / "new.key";
  run_tessera({"keygen", new_key});

  const std::vector<std::pair<Daemon*, Words>> steps = {
      {&collector, {old_key, new_key}}, {&node, {new_key}}, {&collector, {new_key}}};
  for (const auto& [daemon, keys] : steps) {
    const pid_t worker = daemon->children("tessera-worker").at(0);
    use_keys(*daemon, keys);
    REQUIRE(daemon->reload().status == 0);
    const uint64_t goal = node.latest_seq("t") + 5;
    REQUIRE(eventually([&] { return collector.latest_seq("t") >= goal; }));
    CHECK(is_alive(worker));
  }
  Daemon forgotten(site, "forgotten");
  CHECK(reaches_state(forgotten.forward({collector.address()}).start(), "sinks", "forward",
                      "failing"));
  node.stop();
  collector.stop();
  require_whole(trial_in_csv(collector), 1, 15);
}

}  // namespace
}  // namespace tessera::test
