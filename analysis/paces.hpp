#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace tessera::analysis {

/// How often each node's sets of one schema are sampled, by the times of their samples. That is the
/// shortest wait, since an outage or a pause only makes one longer.
class Paces {
 public:
  /// Each time must lie before or after all others of its set.
  void add(std::string_view node, std::string_view set, Nanos time);

  void add_nodes_to(std::set<std::string>& nodes) const;
  /// Those of the nodes that have no set, or one with a single sample.
  std::vector<std::string> unknown_among(const std::set<std::string>& nodes) const;

  struct Slow {
    std::vector<std::string> nodes;  ///< In order.
    Nanos longest{};
  };
  Slow slower_than(Nanos interval) const;

 private:
  struct Pace {
    Nanos first;
    Nanos last;
    Nanos shortest = Nanos::max();

    bool is_known() const { return shortest != Nanos::max(); }
  };
  template <class Value>
  using ByName = std::map<std::string, Value, std::less<>>;

  ByName<ByName<Pace>> by_node_and_set_;
};

}  // namespace tessera::analysis
