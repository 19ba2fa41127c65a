// The plugin's parts: each reads a batch of its own, so that one can fail and the others go on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tessera/sampler.hpp>

#include "samplers/gpcd/device.hpp"
#include "samplers/gpcd/tiles.hpp"

namespace tessera::samplers::gpcd {

class Part {
 public:
  Part(Context context, const std::string& name) : set_(context, name), name_(name) {}
  virtual ~Part() = default;

  /// Fills the part's sets, after its batch was read.
  virtual void publish() = 0;
  /// Publishes nothing in this round.
  virtual void skip() { set_.skip(); }

  Batch& batch() { return batch_; }
  const std::string& name() const { return name_; }

 protected:
  Batch batch_;
  Set set_;

 private:
  std::string name_;
};

using Parts = std::vector<std::unique_ptr<Part>>;
using RouterName = std::optional<std::string>;

constexpr uint32_t router_name_bytes = 24;

inline Metric router_metric() {
  return text("router", router_name_bytes, "The chip. Nodes that share it see the same tiles");
}

inline Metric resets_metric() {
  return counter("resets", "events", "Intervals lost to a reset, or to days without a read");
}

inline std::vector<std::string> tile_labels() {
  std::vector<std::string> labels;
  labels.reserve(tile_count);
  for (size_t tile = 0; tile < tile_count; ++tile) labels.push_back(tile_label(tile));
  return labels;
}

std::vector<Schema> gemini_schemas();
/// The tiles, with the links if there is a map, and the NIC.
Parts gemini_parts(Context context, const RouterName& router, const std::optional<TileMap>& map);

Schema aries_schema();
Parts aries_parts(Context context, const RouterName& router);

}  // namespace tessera::samplers::gpcd
