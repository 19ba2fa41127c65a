#include <fcntl.h>

#include <filesystem>
#include <list>
#include <regex>
#include <thread>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

/// A collector, two nodes that use a quarter and three quarters of their memory, and one with
/// simulated hardware.
struct Site {
  Site() {
    collector.listen().store("sqlite").start();
    for (const auto& [name, available] : {std::pair("low", 3072), {"high", 1024}}) {
      site.write(fmt::format("{}/root/proc/meminfo", name),
                 fmt::format("MemTotal: 4194304 kB\nMemAvailable: {} kB\n", available * 1024));
      add(name, {"meminfo"}).trial("t", "200ms", R"("label": "a\u001b[31m,\"<b>")").start();
    }
    for (const char* tree : {"gpcd", "xe"})
      run({source_path(fmt::format("tests/sim/{}/demo-tree", tree)), site / "gear/root"});
    add("gear", {"gpcd"})
        .sampler("xe", R"("plugin": "xe", "interval": "200ms", "options": {"source": "pmu"})")
        .start({preload({"sim_gpcd", "sim_xe"})});
    for (const char* set : {"low/meminfo", "high/meminfo", "high/t", "gpcd/tiles", "xe/engines"})
      REQUIRE(collector.takes_samples(set, 2));
  }

  Daemon& add(const std::string& name, const Words& plugins) {
    Daemon& node = nodes.emplace_back(site, name).forward({collector.address()});
    node.config["root"] = node.path("root");
    for (const std::string& plugin : plugins)
      node.sampler(plugin, fmt::format(R"("plugin": "{}", "interval": "200ms")", plugin));
    return node;
  }

  Scratch site;
  Daemon collector{site, "collector"};
  std::list<Daemon> nodes;
};

bool has_match(const std::string& text, const std::string& expression) {
  return std::regex_search(text, std::regex(expression));
}

TEST_CASE_METHOD(Site, "top prints one plain frame when not on a terminal") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  std::string frame;
  // On a loaded machine these quick sets go stale now and then, and top then hides them.
  eventually([&] {
    frame = collector.tessera({"top", "--sort", "memory", "--node", "low,high,gear"}).out;
    return has_match(frame, R"(\nhigh .* 75 .*\nlow .* 25 )") && has_match(frame, "gear  xe ") &&
           has_match(frame, "gear  router ");
  });
  CAPTURE(frame);
  CHECK(has_match(frame, R"(\nhigh .* 75 +3072 .*\nlow .* 25 +1024 .*\ngear )"));
  CHECK(has_match(
      frame,
      R"(gear  xe  0000:83:00.0\n  gt0 +main +actual +\d+ MHz  requested +\d+ MHz\n    \w+ +\[[# ]{20}\] +\d+%)"));
  CHECK(has_match(frame, R"(gear  router \S+\n( \d ( .{3} +\d+ ){8}\n){6})"));
  CHECK(frame.find('\x1b') == std::string::npos);

  // A node that has fallen silent comes first, and its old figures are not shown.
  nodes.front().stop();
  CHECK(eventually([&] {
    return has_match(collector.tessera({"top", "--sort", "staleness", "--node", "low,high"}).out,
                     R"(1 silent.*\n.*\nlow[ -]+(\d) +\1 )");
  }));
  CHECK(collector.tessera({"top", "--sort", "cp"}).status == 2);
}

TEST_CASE("top gives the CPU and the load of a real node") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  const Scratch site;
  Daemon node(site, "real");
  for (const char* plugin : {"cpustat", "loadavg"})
    node.sampler(plugin, fmt::format(R"("plugin": "{}", "interval": "500ms")", plugin));
  REQUIRE(node.start().takes_samples("cpustat", 1));
  const std::string frame = node.tessera({"top"}).out;
  CAPTURE(frame);
  CHECK(has_match(frame, R"(\nreal +\d+ +\[[# ]{10}\] +\d+\.\d\d )"));
}

TEST_CASE("top adds up the traffic of a node's instances") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  const Scratch site;
  Daemon node(site, "node");
  node.config["root"] = site.path();
  uint64_t bytes = 0;
  const auto count = [&] {
    site.write("next",
               fmt::format("eth0: {} 0 0 0 0 0 0 0 0\nib0: 0 0 0 0 0 0 0 0 0\n", bytes += 1 << 20));
    std::filesystem::rename(site / "next", site / "proc/net/dev");
  };
  site.write("proc/net/dev", "");
  count();
  for (const char* name : {"eth0", "ib0"}) {
    node.sampler(
        name,
        fmt::format(R"("plugin": "netdev", "interval": "200ms", "options": {{"include": "{}"}})",
                    name));
  }
  REQUIRE(node.start().takes_samples("ib0", 1));
  const std::jthread traffic([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) count();
  });
  CHECK(eventually(
      [&] { return has_match(node.tessera({"top"}).out, R"(\nnode[ -]+[1-9][\d.]* +\d +0 )"); }));
}

TEST_CASE("top gives an NVIDIA GPU's clock in MHz") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  const Scratch site;
  Daemon node(site, "node");
  node.sampler("nvml",
               fmt::format(R"("plugin": "nvml", "interval": "1s", "options": {{"library": "{}"}})",
                           build_path("tests/lib/libsim_nvml.so")));
  REQUIRE(node.start().takes_samples("nvml", 2));
  CHECK_THAT(node.tessera({"top"}).out, has_text("  1700 MHz  "));
}

TEST_CASE("top shows AMD's GPUs") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  const Scratch site;
  REQUIRE(run({source_path("tests/sim/amdgpu/demo-tree"), site.path()}).status == 0);
  Daemon node(site, "node");
  node.config["root"] = site.path();
  node.sampler("amdgpu", R"("plugin": "amdgpu", "interval": "1s")");
  REQUIRE(node.start().takes_samples("amdgpu", 2));
  CHECK_THAT(node.tessera({"top"}).out, has_text("amdgpu  0000:c1:00.0  Instinct MI210") &&
                                            has_text("  1700 MHz  210 W  55 C  "));
}

TEST_CASE("top counts a bond's traffic once, and sees through a CPU that goes offline") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  const Scratch site;
  Daemon node(site, "node");
  node.config["root"] = site.path();
  // One of four CPUs comes and goes, and the total's idle time steps back whenever it has gone.
  const auto write_tree = [&, first = steady_now()] {
    const int64_t ticks = (steady_now() - first) / 10ms;
    const int cpus = ticks / 30 % 2 == 0 ? 4 : 3;
    std::string stat =
        fmt::format("cpu  {} 0 0 {}\n", 8 * ticks, 90'000'000 + 392 * ticks - (4 - cpus) * 50'000);
    for (int cpu = 0; cpu < cpus; ++cpu)
      stat += fmt::format("cpu{} {} 0 0 {}\n", cpu, 2 * ticks, 98 * ticks);
    site.replace("proc/stat", stat);
    std::string dev;
    for (const auto& [name, share] :
         {std::pair("bond0.100", 2), {"bond0", 2}, {"eth0", 1}, {"eth1", 1}})
      dev += fmt::format("{}: {} 0 0 0 0 0 0 0 0\n", name, ticks * share << 19);
    site.replace("proc/net/dev", dev);
  };
  write_tree();
  const std::jthread kernel([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(5ms)) write_tree();
  });
  for (const char* plugin : {"cpustat", "netdev"})
    node.sampler(plugin, fmt::format(R"("plugin": "{}", "interval": "300ms")", plugin));
  REQUIRE(node.start().takes_samples("netdev", 1));
  int frames_with_cpu = 0;
  bool saw_traffic = false;
  CHECK(eventually([&] {
    const std::string frame = node.tessera({"top", "--interval", "300ms"}).out;
    CAPTURE(frame);
    if (has_match(frame, R"(\nnode +\d)")) {
      CHECK(has_match(frame, R"(\nnode +2(\.0)? )"));
      ++frames_with_cpu;
    }
    saw_traffic = saw_traffic || has_match(frame, R"( (9\d|10\d)\.\d+ +2 +0 )");
    return frames_with_cpu >= 6 && saw_traffic;
  }));
}

TEST_CASE("top shows no rate across a step of a node's clock") {
  if (!path_exists(build_path("libexec/tessera/tessera-top"))) SKIP_TEST("top was not built");
  const Scratch site;
  site.write("proc/net/dev", "eth0: 5 0 0 0 0 0 0 0 0\n");
  site.write("shift", std::string(8, '\0'));
  Daemon node(site, "node");
  node.config["root"] = site.path();
  node.sampler("netdev", R"("plugin": "netdev", "interval": "1s")");
  node.start({preload({"wall_step"}), "WALL_STEP_FILE=" + (site / "shift")});
  std::string frame;
  const auto shows_traffic = [&] {
    frame = node.tessera({"top"}).out;
    return has_match(frame, R"(\nnode[ -]+0[.0]* +\d +0 )");
  };
  REQUIRE(eventually(shows_traffic));
  const std::jthread clock(
      [shift = open_file(site / "shift", O_WRONLY)](const std::stop_token& stop) {
        for (Nanos ahead = 72h; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
          ahead += 72h;
          write_at(shift.get(), {reinterpret_cast<const char*>(&ahead), sizeof ahead}, 0, "shift");
        }
      });
  REQUIRE(node.takes_samples("netdev", 1));
  CHECK_FALSE(shows_traffic());
  CHECK_THAT(frame, has_text("\nnode "));
}

TEST_CASE_METHOD(Site, "on a terminal top sorts, drills down, colours tiles and resizes") {
  if (!find_program("tmux") || !path_exists(build_path("libexec/tessera/tessera-top")))
    SKIP_TEST("there is no tmux, or no top");
  const Words start = {"tmux", "-f", "/dev/null", "-S", site / "tmux"};
  const auto tmux = [&](const Words& words) {
    Words command = start;
    command.insert(command.end(), words.begin(), words.end());
    return run(command);
  };
  Words serve = start;
  serve.emplace_back("-D");
  const Process server(serve, {"SHELL=/bin/sh"});
  REQUIRE(eventually([&] { return path_exists(site / "tmux"); }));
  REQUIRE(tmux({"new-session", "-d", "-x", "100", "-y", "30", "sh", "-c",
                R"("$0" top --config "$1" --interval 200ms; echo status $?; read x)",
                build_path("bin/tessera"), collector.path()})
              .status == 0);
  std::string screen;
  const auto after = [&](const Words& keys, const std::string& expression,
                         const std::string& flags = "-p") {
    for (const std::string& key : keys) tmux({"send-keys", key});
    const bool seen = eventually(
        [&] { return has_match(screen = tmux({"capture-pane", flags}).out, expression); });
    CAPTURE(keys, expression, screen);
    REQUIRE(seen);
  };
  after({}, "By cpu");
  after({"m"}, R"(By memory.*\n.*\nhigh .*\nlow )");
  after({"Down", "Enter"}, "Sets of low");
  after({"Enter"}, R"(low/meminfo at[\s\S]*MemAvailable +3145728 +kB)");
  after({"BSpace", "Down", "Enter"}, R"(\na\\x1b\[31m,"<b> )");
  after({"g"}, "No fresh set tells of a GPU");
  after({"a", "g"}, R"(gear  xe  0000:03:00.0\n  gt0)");
  after({"t"}, "router[\\s\\S]*\x1b\\[4[123]m", "-pe");
  tmux({"resize-window", "-x", "24", "-y", "6"});
  after({"a"}, R"(^Nodes: \d, of which 0 sil\n(.*\n){4}q quit)");
  tmux({"resize-window", "-x", "120", "-y", "20"});
  after({}, R"(age\(s\)[\s\S]*t tiles)");
  collector.stop();
  after({}, "Nodes: 0[\\s\\S]*daemon");
  collector.start();
  after({}, "\nhigh ");
  after({"q"}, "status 0");
}

}  // namespace
}  // namespace tessera::test
