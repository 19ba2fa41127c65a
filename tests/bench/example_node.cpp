// The example node as it is shipped, on the files of 128 CPUs, beside ldmsd's nearest samplers.
#include <sys/mount.h>

#include <list>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/config/endpoint.hpp"
#include "tests/bench/bench.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/ldmsd.hpp"
#include "tests/samplers/node/large_node.hpp"

namespace tessera::test {
namespace {

constexpr Nanos interval = 10s;

/// ldmsd takes no other root, so the written files are mounted over the kernel's.
void pretend_large_node(const Scratch& site) {
  write_large_node(site, 128);
  if (!enter_private_mounts()) fail("this benchmark must be allowed to mount");
  if (mount("tmpfs", "/dev/shm", "tmpfs", 0, nullptr) != 0) throw_errno("cannot mount /dev/shm");
  for (const std::string file : {"/proc/stat", "/proc/interrupts"}) {
    if (mount((site.path() + file).c_str(), file.c_str(), nullptr, MS_BIND, nullptr) != 0)
      throw_errno("cannot mount over " + file);
  }
}

/// Each subject has its own offset, so that none finds the caches warm.
void add_example_samplers(Daemon& node, const Words& patterns, const std::string& offset) {
  const std::string folder = source_path("scripts/config/node/plugins.d/");
  for (const std::string& file : list_directory(folder)) {
    const std::string name = file.substr(0, file.find('.'));
    if (!matches_any(patterns, name)) continue;
    const std::string text = slurp(folder + file);
    const size_t first = text.find(R"("plugin")");
    node.sampler(name, fmt::format(R"("offset": "{}", {})", offset,
                                   text.substr(first, text.rfind('}') - first)));
  }
}

}  // namespace

void bench_example_node(int rounds) {
  if (!find_program("ldmsd")) fail("this benchmark needs ldmsd on PATH");
  const Scratch site;
  pretend_large_node(site);
  const Words stock = {"meminfo",     "vmstat",        "loadavg",       "procstat2",
                       "procnetdev2", "procdiskstats", "procinterrupts"};
  Ldmsd sampler(site, "sampler", sampler_script(stock, "", interval));
  Ldmsd aggregator(
      site, "aggregator",
      aggregator_script({sampler.address()}, site.path(), {}, "interval=10000000 offset=1000000"));
  sampler.show_log = aggregator.show_log = false;
  std::vector<std::pair<std::string, std::function<Usage()>>> subjects = {
      {"ldmsd", [&] { return usage_of({sampler.pid()}); }}};

  Daemon collector(site, "collector");
  collector.show_log = false;
  collector.listen().store("csv").start();
  std::list<Daemon> nodes;
  for (const auto& [title, patterns] :
       {std::pair("tessera, the same sources",
                  "meminfo vmstat loadavg cpustat netdev diskstats interrupts"),
        {"tessera, the whole example", "*"}}) {
    const std::string name = fmt::format("node{}", nodes.size());
    Daemon& node = nodes.emplace_back(site, name);
    node.show_log = false;
    add_example_samplers(node, split(patterns, ' '), fmt::format("{}s", 3 * nodes.size()));
    node.forward({collector.address()}).config["forward"]["every"] = "1s";
    node.config["state_dir"] = "/dev/shm/" + name;  // in memory, as a node's journal is
    node.start();
    subjects.emplace_back(title, [&node] { return usage_of(node); });
  }

  std::this_thread::sleep_for(interval + 8s - wall_now() % interval + interval);
  std::vector<Usage> before;
  before.reserve(subjects.size());
  for (const auto& [title, usage] : subjects) before.push_back(usage());
  std::this_thread::sleep_for(rounds * interval);
  fmt::print("{:28}{:>13}{:>9}{:>10}{:>9}{:>10}\n", "", "us in 10 s", "x ldmsd", "wake-ups",
             "PSS MiB", "anon MiB");
  double of_ldmsd = 0;
  for (size_t i = 0; i < subjects.size(); ++i) {
    const Usage after = subjects[i].second();
    const double us = to_seconds(after.cpu - before[i].cpu) * 1e6 / rounds;
    if (i == 0) of_ldmsd = us;
    fmt::print("{:28}{:13.0f}{:9.2f}{:10.1f}{:9.1f}{:10.1f}\n", subjects[i].first, us,
               us / of_ldmsd, static_cast<double>(after.wake_ups - before[i].wake_ups) / rounds,
               mib(after.pss), mib(after.anonymous));
  }
  const Endpoint endpoint = parse_endpoint(sampler.address());
  const std::string sets =
      run({"ldms_ls", "-x", "sock", "-h", endpoint.host, "-p", std::to_string(endpoint.port), "-v"},
          ldms_environment())
          .out;
  if (count_of(sets, " CL ") != stock.size()) fail("ldmsd lacks some of its sets:\n{}", sets);
  for (const Daemon& node : nodes) {
    if (node.latest("cpustat")["rows"].size() != 129) fail("tessera does not see 128 CPUs");
  }
}

}  // namespace tessera::test
