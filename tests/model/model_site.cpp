// Usage: model_site DIRECTORY NODES HOURS
// Writes a history store with the modelled site's last few whole hours.
#include <cstdio>

#include "core/base/units.hpp"
#include "stores/history/sink.hpp"
#include "tests/model/modelled_node.hpp"

int main(int argc, char** argv) try {
  using namespace tessera;
  if (argc != 4) throw std::invalid_argument("usage: model_site DIRECTORY NODES HOURS");
  const auto nodes = static_cast<int>(parse_integer(argv[2]));
  const Nanos until = wall_now() / 1h * 1h;
  const Nanos since = until - parse_integer(argv[3]) * 1h;
  const auto sink = stores::open_history_sink(argv[1]);
  test::model_site(
      nodes, since, until, [&](const Sample& sample) { sink->write(sample); },
      [&](Nanos time) { sink->reached(time); });
  sink->finish();
  return 0;
} catch (const std::exception& error) {
  fprintf(stderr, "model_site: %s\n", error.what());
  return 1;
}
