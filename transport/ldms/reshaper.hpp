#pragma once

#include <map>

#include "core/pipeline/hooks.hpp"
#include "transport/ldms/settings.hpp"

namespace tessera::ldms {

/// Republishes samplers' sets under stock layouts. It allocates only when a set is declared anew.
class Reshaper final : public pipeline::SampleRewriter {
 public:
  explicit Reshaper(const std::vector<LayoutChoice>& choices);

  /// Returns the sample itself if its set has no stock layout.
  const Sample& rewrite(const Sample& sample) override;

 private:
  struct Copy {
    size_t from;
    size_t to;
  };
  struct Mapping {
    LayoutChoice choice;
    size_t cpus_seen = 0;  ///< Arrays do not shrink when the last CPU goes offline.
    SetPtr source;
    std::vector<Copy> copies;
    std::vector<uint64_t> fixed_words;  ///< The values that follow from the declaration alone.
    Sample result;
  };
  class Planner;

  std::map<std::string, Mapping> by_set_;
};

}  // namespace tessera::ldms
