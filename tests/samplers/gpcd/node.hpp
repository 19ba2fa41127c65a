#pragma once

#include "core/base/format.hpp"
#include "tests/sim/gpcd/driver.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

using sim::gpcd::Chip;

/// A simulated Cray node. Whatever a test does with it, the driver must see nothing but reads.
struct CrayNode {
  explicit CrayNode(Chip chip = Chip::gemini, const std::string& map = "regular")
      : driver(sim::gpcd::install(chip)) {
    REQUIRE(run({source_path("tests/sim/gpcd/demo-tree"), root.path(), map}).status == 0);
  }
  ~CrayNode() { CHECK(driver.violations == 0); }

  SamplerRig open(const Words& options = {}) const { return {"gpcd", root.path(), options}; }
  std::string interconnect() const { return "interconnect=" + root / "interconnect.txt"; }
  std::string registers(const std::string& content) const {
    root.write("registers.txt", content);
    return "registers=" + root / "registers.txt";
  }

  uint64_t& count(uint64_t address) const { return driver.registers.at(address).count; }

  /// Lets a second pass, and gives that sample of one set.
  Reading next(SamplerRig& rig, const std::string& part) const {
    driver.pass(1);
    return rig.sample_all().at("gpcd/" + part);
  }

  Scratch root;
  sim::gpcd::Driver& driver;
};

}  // namespace tessera::test
