#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

TEST_CASE("each fuzz target accepts its seeds, and so reaches past the first check") {
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const std::string& seed : target.seeds()) {
      CAPTURE(target.name, seed.substr(0, 20));
      CHECK(target.run(seed));
    }
  }
}

}  // namespace
}  // namespace tessera::test
