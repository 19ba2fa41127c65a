// The supervisor has its configuration read by a short-lived process, and works on meanwhile.
#include <algorithm>
#include <csignal>
#include <filesystem>

#include <tessera/text.hpp>

#include "core/base/files.hpp"
#include "core/base/installation.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

/// 0 if it has none.
pid_t child_of(pid_t pid) {
  for (const std::string& name : list_directory("/proc")) {
    const auto other = to_number<pid_t>(name);
    if (other && process_status(*other, "PPid") == std::to_string(pid)) return *other;
  }
  return 0;
}

bool has_child(pid_t pid) {
  return child_of(pid) != 0;
}

/// A node whose reload has begun, and stands still until the test lets it go on.
struct SlowReload {
  explicit SlowReload(const std::string& producer = "node") {
    node.sampler("load", R"("plugin": "loadavg", "interval": "20ms")")
        .start({"TRIAL_HANGS_ON_LOAD_WHILE=" + (site / "trigger")});
    site.write("trigger", "");
    node.trial("added", "20ms").config["producer"] = producer;
    node.write_config();
    first.emplace(reload_command());
    // The first file is that of `added`, so the reader's first child loads the plugin that hangs.
    REQUIRE(eventually(
        [&] { return std::ranges::any_of(node.children("tessera-config"), has_child); }));
    reader = node.children("tessera-config").at(0);
    ::kill(reader, SIGSTOP);
  }

  Words reload_command() const {
    return {build_path("bin/tessera"), "ctl", "reload", "--config", node.path()};
  }

  /// Returns once the supervisor has the request, since it takes them in order.
  void send(std::optional<Process>& command, const Words& words) const {
    command.emplace(words);
    // It sleeps only once it has sent its question.
    REQUIRE(eventually([&] { return process_status(command->pid(), "State").starts_with('S'); }));
    REQUIRE(node.tessera({"ctl", "resume", "load"}).status == 0);
  }

  void go_on() const {
    site.remove("trigger");
    ::kill(reader, SIGCONT);
  }

  Scratch site;
  Daemon node{site, "node"};
  std::optional<Process> first;
  pid_t reader = 0;
};

struct SlowReloadToNewName : SlowReload {
  SlowReloadToNewName() : SlowReload("renamed") {}
};

TEST_CASE_METHOD(SlowReload, "during a slow reload, a host is replaced and a pause is answered") {
  const pid_t host = node.children("tessera-host").at(0);
  ::kill(host, SIGKILL);
  REQUIRE(eventually([&] { return !is_alive(host); }));
  CHECK(node.takes_samples("load", 5));
  CHECK(node.tessera({"ctl", "pause", "load"}).status == 0);
  CHECK(first->running());

  go_on();
  CHECK(first->wait().status == 0);
  CHECK(node.takes_samples("added", 2));
  CHECK(node.health("samplers", "load")["state"] == "paused");
}

TEST_CASE_METHOD(SlowReload, "a reload that is asked for during another reads the files anew") {
  node.trial("later", "20ms");
  const bool by_signal = GENERATE(true, false);
  std::optional<Process> second;
  if (by_signal) {
    ::kill(node.pid(), SIGHUP);
  } else {
    send(second, reload_command());
  }
  go_on();
  CHECK_THAT(first->wait().err, has_text("reloaded, with 2 samplers"));
  if (second) CHECK_THAT(second->wait().err, has_text("reloaded, with 3 samplers"));
  CHECK(node.takes_samples("later", 2));
}

TEST_CASE_METHOD(SlowReload, "a pause of a sampler that a slow reload brings waits for that") {
  std::optional<Process> pause;
  send(pause, {build_path("bin/tessera"), "ctl", "pause", "added", "--config", node.path()});
  go_on();
  CHECK_THAT(pause->wait().err, has_text("added: paused"));
}

TEST_CASE_METHOD(SlowReloadToNewName,
                 "a reload that replaces the worker lets the next be answered") {
  const pid_t worker = node.children("tessera-worker").at(0);
  std::optional<Process> second;
  send(second, reload_command());
  go_on();
  CHECK(first->wait().status == 0);
  CHECK(second->wait().status == 0);
  CHECK(eventually([&] { return !is_alive(worker); }));
  CHECK(eventually([&] { return node.latest("added")["producer"] == "renamed"; }));
}

TEST_CASE_METHOD(SlowReload, "a reload that cannot read its files is refused in time") {
  const Outcome refused = first->wait();
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, has_text("could not be read in 25 seconds"));
  CHECK(eventually([&] { return !is_alive(reader); }));
  CHECK(node.takes_samples("load", 2));
}

TEST_CASE_METHOD(SlowReload, "a reload whose reader dies is refused, and the next one works") {
  ::kill(reader, SIGKILL);
  const Outcome refused = first->wait();
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err,
             has_text("the old configuration stays: tessera-config was killed by signal 9"));
  CHECK(node.takes_samples("load", 2));
  site.remove("trigger");
  CHECK(node.reload().status == 0);
  CHECK(node.takes_samples("added", 2));
}

TEST_CASE_METHOD(SlowReload, "a stop does not wait for a slow reload") {
  node.stop();
  const Outcome refused = first->wait();
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, has_text("the daemon is stopping"));
  CHECK(eventually([&] { return !is_alive(reader); }));
}

/// A daemon that waits for its first configuration, since a plugin hangs as it is loaded.
struct SlowStart {
  SlowStart() {
    REQUIRE(eventually([&] { return (reader = child_of(daemon.pid())) != 0; }));
  }

  Process start() {
    node.trial("t", "20ms").write_config();
    site.write("trigger", "");
    return Process({build_path("bin/tesserad"), "--config", node.path()},
                   {"TRIAL_HANGS_ON_LOAD_WHILE=" + (site / "trigger")});
  }

  Scratch site;
  Daemon node{site, "node"};
  Process daemon = start();
  pid_t reader = 0;
};

TEST_CASE_METHOD(SlowStart,
                 "a stop does not wait for the first configuration, and starts nothing") {
  daemon.signal(SIGTERM);
  CHECK(daemon.wait().status == 0);
  CHECK_FALSE(std::filesystem::exists(node.path("state")));
}

TEST_CASE_METHOD(SlowStart,
                 "a reader that dies at the start is a fault, unless Ctrl-C has reached both") {
  const bool is_interrupted = GENERATE(false, true);
  // So that it finds both at once.
  daemon.signal(SIGSTOP);
  if (is_interrupted) daemon.signal(SIGINT);
  ::kill(reader, SIGKILL);
  REQUIRE(eventually([&] { return !is_alive(reader); }));
  daemon.signal(SIGCONT);
  const Outcome outcome = daemon.wait();
  CHECK(outcome.status == (is_interrupted ? 0 : 1));
  CHECK(count_of(outcome.err, "tessera-config was killed by signal 9") == (is_interrupted ? 0 : 1));
}

TEST_CASE("a reload leaves a sampler alone whose unchanged plugin would now hang as it is loaded") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "20ms").start({"TRIAL_HANGS_ON_LOAD_WHILE=" + (site / "trigger")});
  REQUIRE(node.takes_samples("t", 2));
  const Json::Value epoch = node.latest("t")["epoch"];
  site.write("trigger", "");
  for (int reload = 0; reload < 2; ++reload) CHECK(node.reload().status == 0);
  REQUIRE(node.takes_samples("t", 10));
  CHECK(node.latest("t")["epoch"] == epoch);
  CHECK(count_of(node.log(), "not checked") == 0);
}

TEST_CASE("the supervisor loads no parser") {
  const Scratch site;
  Daemon node(site, "node");
  REQUIRE(node.trial("t", "20ms").start().reload().status == 0);
  const std::string maps = slurp(fmt::format("/proc/{}/maps", node.pid()));
  CHECK_THAT(maps, has_text("libstdc++"));
  CHECK_THAT(maps, !has_text("libjsoncpp") && !has_text("libboost"));
  CHECK(eventually([&] { return node.children("tessera-config").empty(); }));
}

TEST_CASE("a supervisor takes no configuration from another release's reader") {
  namespace fs = std::filesystem;
  const Scratch site;
  std::string program = slurp(build_path("bin/tesserad"));
  const size_t at = program.find(std::string(version()) + '\0');
  REQUIRE(at != std::string::npos);
  program[at] = 'x';
  site.write("other/bin/tesserad", program);
  fs::permissions(site / "other/bin/tesserad", fs::perms::owner_all);
  fs::create_directory_symlink(build_path("libexec"), site / "other/libexec");

  const Outcome refused = run({site / "other/bin/tesserad", "--config", site / "node"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, has_text("of another release than the installed one; restart it"));
}

}  // namespace
}  // namespace tessera::test
