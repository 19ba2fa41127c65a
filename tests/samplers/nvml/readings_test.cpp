#include <poll.h>

#include <set>

#include "core/base/clock.hpp"
#include "samplers/common/gpu_readings.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"

namespace tessera::test {
namespace {

bool rings(const samplers::ReadingTimer& timer, std::chrono::milliseconds patience) {
  pollfd wanted{timer.descriptor(), POLLIN, 0};
  return poll(&wanted, 1, static_cast<int>(patience.count())) == 1;
}

TEST_CASE("readings between the rounds fall in every part of the interval") {
  constexpr Nanos interval = 80ms;
  samplers::ReadingTimer timer;
  std::set<int64_t> quarters;
  for (int round = 0; round < 300 && quarters.size() < 4; ++round) {
    const Nanos start = steady_now();
    timer.start(interval, 1s);
    REQUIRE(rings(timer, 10s));
    if (const Nanos phase = steady_now() - start; phase < interval)
      quarters.insert(4 * phase / interval);
  }
  CHECK(quarters.size() == 4);
}

TEST_CASE("an interval has one reading in each step, and a delay brings no burst") {
  samplers::ReadingTimer timer;
  int readings = 0;
  // A busy machine can miss a step.
  for (int round = 0; round < 50 && readings != 3; ++round) {
    timer.start(150ms, 60ms);
    for (readings = 0; rings(timer, 200ms); timer.next()) REQUIRE(++readings <= 3);
  }
  CHECK(readings == 3);

  timer.start(30ms, 10ms);
  const Nanos start = steady_now();
  REQUIRE(eventually([&] { return steady_now() - start > 30ms; }));
  REQUIRE(rings(timer, 10s));
  timer.next();
  CHECK_FALSE(rings(timer, 50ms));
}

}  // namespace
}  // namespace tessera::test
