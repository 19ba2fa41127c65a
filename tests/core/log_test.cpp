#include "core/base/log.hpp"

#include "tests/support/captured_log.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

TEST_CASE("a lasting fault is logged once, and one that comes back is logged again") {
  const CapturedLog captured;
  LimitedLog limited;
  for (Nanos now = 1h; now < 3h; now += 5min) limited("it failed", now);
  CHECK(captured.lines() == 1);
  limited("it failed", 24h);
  CHECK(captured.lines() == 2);
}

}  // namespace
}  // namespace tessera::test
