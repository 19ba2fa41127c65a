// What the samplers of GPUs and routers tell, in terms that a view can show without knowing them.
#pragma once

#include <string>
#include <vector>

#include "analysis/values.hpp"

namespace tessera::analysis {

struct Gpu {
  /// How busy one engine is, in percent.
  struct Load {
    std::string name;
    Number percent;
  };
  /// A group of engines with one clock. Frequencies are in MHz.
  struct ClockDomain {
    std::string name;
    std::string role;
    Number actual;
    Number requested;
    bool is_suspended = false;
    std::vector<Load> loads;
  };
  /// For a GPU that tells these of itself as a whole.
  struct Totals {
    Number megahertz;
    Number watts;
    Number celsius;
    Number bytes_used;
    Number bytes_total;
  };

  std::string driver;
  std::string address;
  std::string model;
  std::vector<ClockDomain> domains;
  std::optional<Totals> totals;
  std::vector<Load> loads;  ///< Those that belong to no clock domain.
};

/// From the latest samples of one node.
std::vector<Gpu> gpus_of(const std::vector<const Sample*>& samples);

struct Router {
  struct Tile {
    std::string link;
    Number stalled;  ///< In percent.
  };
  struct TileRow {
    std::string name;
    std::vector<Tile> tiles;
  };

  std::string name;
  std::vector<TileRow> rows;
};

/// Nothing unless the sample is of a router's tiles. Its counters are rates.
std::optional<Router> router_of(const Sample& rates);

/// In percent: the longer of a Gemini tile's input and credit stalls.
Number tile_stalled(const Sample& rates, size_t row);

}  // namespace tessera::analysis
