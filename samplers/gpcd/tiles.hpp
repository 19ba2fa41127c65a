// The router's tiles. Both chips have six rows of eight, numbered 8 * row + column.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tessera::samplers::gpcd {

constexpr size_t tile_columns = 8;
constexpr size_t tile_count = 6 * tile_columns;

constexpr size_t row_of(size_t tile) {
  return tile / tile_columns;
}

constexpr size_t column_of(size_t tile) {
  return tile % tile_columns;
}

inline std::string tile_label(size_t tile) {
  return std::to_string(row_of(tile)) + "_" + std::to_string(column_of(tile));
}

/// On Gemini. The other 40 tiles carry the torus.
constexpr bool faces_nic(size_t tile) {
  return row_of(tile) >= 2 && (column_of(tile) == 3 || column_of(tile) == 4);
}
constexpr size_t torus_tile_count = 40;

constexpr std::array<std::string_view, 6> directions = {"X+", "X-", "Y+", "Y-", "Z+", "Z-"};

/// Where a Gemini tile leads.
struct TileLink {
  size_t direction;  ///< An index of `directions`.
  uint64_t bytes_per_second;

  bool operator==(const TileLink&) const = default;
};

using TileMap = std::array<std::optional<TileLink>, tile_count>;

}  // namespace tessera::samplers::gpcd
