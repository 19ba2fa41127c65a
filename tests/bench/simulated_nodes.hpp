#pragma once

#include <random>

#include "core/codec/encoder.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

/// This machine's five basic sets, meminfo first, but with eight CPUs.
std::vector<Sample> model_samples(const Scratch& site);

/// Nodes nidFIRST and on, behind one connection without TLS.
class SimulatedNodes {
 public:
  SimulatedNodes(const std::string& address, int first, int count,
                 const std::vector<Sample>& model);

  /// A quarter of the values change in each round.
  void send_round(Nanos time);

 private:
  std::vector<Sample> samples_;
  Fd socket_;
  codec::Encoder encoder_;
  std::minstd_rand random_;
};

/// Counts the samples in the CSV files, and requires each node's to be in order without a gap.
uint64_t count_stored(const std::string& folder, int nodes);

}  // namespace tessera::test
