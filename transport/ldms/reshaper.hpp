#pragma once

#include <map>

#include "core/model/sample.hpp"
#include "transport/ldms/settings.hpp"

namespace tessera::ldms {

/// Republishes samplers' sets under stock layouts. It allocates only when a set is declared anew.
class Reshaper {
 public:
  explicit Reshaper(const std::vector<LayoutChoice>& choices);

  /// The sample itself if its set has no stock layout. Valid until the next call.
  const Sample& operator()(const Sample& sample);
  const Sample& operator()(Sample&& sample) = delete;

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
