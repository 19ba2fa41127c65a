// Making the blocks and the rollups of one node's hour from all that the store has of it.
#pragma once

#include "analysis/node_rollups.hpp"
#include "stores/history/projections.hpp"

namespace tessera::history {

/// What changes in the file of one tier.
struct Replacement {
  std::vector<Part> old;
  std::vector<Block> blocks;
};

/// The seq of the first sample that was read, by set and epoch.
using FirstSeqs = std::map<std::pair<std::string, uint64_t>, uint64_t>;

/// Both of its methods are for the action of Snapshot::read().
class Rewriter {
 public:
  explicit Rewriter(Snapshot& snapshot);

  /// By tier. Adds to `values` how many the raw blocks hold.
  std::array<Replacement, 3> rewrite_hour(const std::string& node, Nanos start, size_t& values);
  std::vector<Block> figures_of_slot(const std::string& node, Nanos start);

 private:
  using Result = analysis::NodeRollups::Result;

  /// Gives `see` each sample around the period, and rolls up those for which it returns true.
  Result roll(const std::vector<Part>& parts, Period period,
              const std::function<bool(const std::shared_ptr<const Sample>&)>& see,
              std::vector<Part>& damaged);
  Replacement replace_rollups(Tier tier, const std::string& node, const std::vector<Part>& parts,
                              Period period, const Result& rolled, const FirstSeqs& first_seqs);

  Snapshot& snapshot_;
  Projections whole_;
  Projections of_sources_;
  analysis::NodeRollups of_all_;
  analysis::NodeRollups of_figures_;
};

}  // namespace tessera::history
