#pragma once

#include <map>

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// Finds the period that samples cover, without those that a wrong clock has put far from the rest.
class Extent {
 public:
  struct Found {
    Period period;
    uint64_t left_out = 0;  ///< Samples before or after it.
  };

  /// Takes each schema's samples in the order of time. `is_wanted` says that the user asked for the
  /// node.
  void see(std::string_view node, Nanos time, bool is_wanted);

  /// Nothing if no sample was seen.
  std::optional<Found> find(Nanos now) const;

 private:
  /// A time in which samples follow each other closely.
  struct Stretch {
    Period period;
    uint64_t samples = 0;
    std::vector<bool> nodes;  ///< By their numbers.
    bool has_wanted_node = false;

    void join(const Stretch& other);
    size_t nodes_shared_with(const Stretch& other) const;
    bool is_plausible(Nanos now) const;
    /// Whether it belongs in the same picture as `kept`, the next one to it.
    bool goes_with(const Stretch& kept, Nanos now) const;
  };

  std::vector<Stretch> merged() const;

  std::map<std::string, size_t, std::less<>> node_numbers_;
  std::vector<Stretch> stretches_;
};

}  // namespace tessera::analysis
