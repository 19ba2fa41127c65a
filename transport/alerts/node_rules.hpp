#pragma once

#include "analysis/alerts/book.hpp"
#include "core/pipeline/pipeline.hpp"

namespace tessera::alerts {

/// The built-in rules that judge what the daemon knows of its nodes, and not their samples:
/// node_silent, clock_wrong and samples_lost.
class NodeRules {
 public:
  explicit NodeRules(pipeline::Pipeline& pipeline);

  /// Follows the pipeline's configuration, which has changed.
  void reconfigure();
  void judge(analysis::AlertBook& book, pipeline::Moment now);

 private:
  void judge_node(const std::string& name, const pipeline::Node& node, analysis::AlertBook& book,
                  Nanos now) const;
  void judge_losses(analysis::AlertBook& book, pipeline::Moment now);

  pipeline::Pipeline& pipeline_;
  const AlertsConfig& config_;
  bool tells_silence_ = false;
  bool tells_clocks_ = false;
  bool tells_losses_ = false;
  std::map<std::string, uint64_t> lost_;  ///< By node, for those that have lost any.
  Nanos next_count_{};
};

}  // namespace tessera::alerts
