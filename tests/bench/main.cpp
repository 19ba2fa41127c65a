#include <fmt/core.h>

#include <csignal>
#include <string>

#include "core/base/process.hpp"
#include "tests/bench/bench.hpp"

int main(int argc, char** argv) try {
  using namespace tessera::test;
  std::signal(SIGPIPE, SIG_IGN);
  tessera::raise_open_file_limit();
  const std::string which = argc > 1 ? argv[1] : "";
  const auto number = [&](int index, int fallback) {
    return argc > index ? std::stoi(argv[index]) : fallback;
  };
  if (which == "node") return bench_node(number(2, 20), number(3, 3));
  if (which == "scale") return bench_scale(number(2, 30), number(3, 15'000));
  fmt::print(stderr,
             "usage: scripts/bench node [SECONDS [RUNS]] | scale [SECONDS [NODES]] | samplers\n");
  return 2;
} catch (const std::exception& error) {
  fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
