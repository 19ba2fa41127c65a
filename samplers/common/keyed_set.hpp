#pragma once

#include <string>
#include <vector>

#include <tessera/sampler.hpp>

#include "samplers/common/kernel_file.hpp"

namespace tessera::samplers {

/// A set with a metric for each line of a "key value" file, in the file's order. It is declared
/// again whenever the keys change.
class KeyedSet {
 public:
  /// Gives the metric for a key, and the word (such as "kB") that follows its value.
  using Describe = Metric (*)(const std::string& key, std::string_view unit);

  KeyedSet(Context context, std::string schema, std::string_view file, char separator,
           Describe describe);

  void sample();

 private:
  struct Line {
    uint32_t key_size;               ///< With its separator.
    std::optional<uint32_t> metric;  ///< Unset for a key that repeats an earlier one.
  };

  /// False if the keys are not the declared ones.
  bool fill(std::string_view content);
  void declare(std::string_view content);

  KernelFile file_;
  Set set_;
  std::string schema_;
  char separator_;
  Describe describe_;
  std::vector<Line> lines_;
  std::string keys_;  ///< All keys in one string, since each page touched costs a cache miss.
};

}  // namespace tessera::samplers
