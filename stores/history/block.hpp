// A block: successive samples of one node's set and layout, a column for each cell.
#pragma once

#include <unordered_set>

#include "stores/history/format.hpp"
#include "stores/history/projection.hpp"

namespace tessera::history {

/// The cells of a row that add up to the time that has passed, as a CPU's times do. A block keeps
/// their sum in place of the first, since that grows evenly.
std::vector<uint32_t> cells_of_steady_sum(const Schema& layout);

/// Gathers samples for a block, whose size it bounds.
class BlockBuilder {
 public:
  bool is_empty() const { return samples_.empty(); }
  /// False if the sample must go into another block.
  bool takes(const Sample& sample) const;
  void add(std::shared_ptr<const Sample> sample);
  const std::vector<std::shared_ptr<const Sample>>& samples() const { return samples_; }

  /// Codes the samples, and starts anew.
  std::string finish(const std::vector<uint32_t>& steady_sum);

 private:
  std::vector<std::shared_ptr<const Sample>> samples_;
  std::unordered_set<std::string_view> labels_;  ///< Of all the samples.
};

/// The wanted samples of a block, in its order. Throws FormatError for any bytes that are no block.
std::vector<Sample> decode_block(std::string_view data, const std::string& node,
                                 const Projection& projection, const Wanted& wanted, Period period);

}  // namespace tessera::history
