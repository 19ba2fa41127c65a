// Aries's set: flits and stalls of each tile.
#include <array>

#include "samplers/gpcd/counter_group.hpp"
#include "samplers/gpcd/part.hpp"

namespace tessera::samplers::gpcd {
namespace {

/// This bound is generous, since a stall counter may gain several counts in a cycle. A reset of a
/// 64-bit counter still looks far larger.
constexpr double most_per_second = 1e11;

constexpr size_t processor_row = 5;
constexpr uint64_t none = 0;
/// A network tile's column buffer registers hold a channel selector above the count.
constexpr unsigned colbuf_count_bits = 61;

struct TileRegister {
  const char* metric;
  const char* unit;
  const char* help;
  uint64_t network_offset;
  uint64_t processor_offset;
  bool has_selector = false;
};

constexpr std::array<TileRegister, 15> tile_registers = {{
    {"flits_vc0", "flits", "Flits received on channel 0 (requests)", 0x8200, 0x8200},
    {"flits_vc1", "flits", "Flits received on channel 1 (requests)", 0x8208, none},
    {"flits_vc2", "flits", "Flits received on channel 2 (requests)", 0x8210, none},
    {"flits_vc3", "flits", "Flits received on channel 3 (requests)", 0x8218, none},
    {"flits_vc4", "flits", "Flits received on channel 4 (responses)", 0x8220, 0x8220},
    {"flits_vc5", "flits", "Flits received on channel 5 (responses)", 0x8228, none},
    {"flits_vc6", "flits", "Flits received on channel 6 (responses)", 0x8230, none},
    {"flits_vc7", "flits", "Flits received on channel 7 (responses)", 0x8238, none},
    {"rowbus_stalls", "cycles", "Input stalls of a network tile", 0x8310, none},
    {"rowbus_request_stalls", "cycles", "Request input stalls of a processor tile", none, 0x8310},
    {"rowbus_response_stalls", "cycles", "Response input stalls of a processor tile", none, 0x8318},
    {"rowbus_2x_usage", "cycles", "Double use of the row bus", 0x8318, 0x8320},
    {"dead_link_packets", "packets", "Packets routed to a dead link", 0x8320, 0x8328},
    {"colbuf_request_stalls", "cycles", "Request stalls in column buffers", 0x8560, 0x8530, true},
    {"colbuf_response_stalls", "cycles", "Response stalls in column buffers", 0x8568, 0x8538, true},
}};

constexpr size_t resets_index = tile_registers.size();
constexpr size_t first_selector_index = resets_index + 1;

class Tiles : public Part {
 public:
  Tiles(Context context, RouterName router) : Part(context, "tiles"), router_(std::move(router)) {
    for (size_t number = 0; number < tile_count; ++number) add_tile(number);
    set_.declare(aries_schema(), tile_labels());
  }

  void publish() override {
    set_.put(0, router_);
    for (size_t number = 0; number < tile_count; ++number) {
      Tile& tile = tiles_[number];
      tile.counters.update(batch_);
      const Values row = set_.row(number);
      for (size_t i = 0; i < tile.counters.size(); ++i) {
        row.put(tile.metrics[i], tile.counters.total(i));
      }
      row.put(resets_index, tile.counters.resets());
      for (size_t i = 0; i < tile.selector_slots.size(); ++i) {
        row.put(first_selector_index + i,
                batch_.value(tile.selector_slots[i]) >> colbuf_count_bits);
      }
    }
  }

 private:
  struct Tile {
    CounterGroup counters{most_per_second};
    std::vector<size_t> metrics;  ///< The metric of each counter.
    std::vector<size_t> selector_slots;
  };

  void add_tile(size_t number) {
    const uint64_t base = 0x2000000 + row_of(number) * 0x400000 + column_of(number) * 0x80000;
    const bool is_network = row_of(number) != processor_row;
    Tile& tile = tiles_[number];
    for (size_t metric = 0; metric < tile_registers.size(); ++metric) {
      const TileRegister& source = tile_registers[metric];
      const uint64_t offset = is_network ? source.network_offset : source.processor_offset;
      if (offset == none) continue;
      const bool has_selector = is_network && source.has_selector;
      const size_t slot =
          tile.counters.add(batch_, base + offset, has_selector ? colbuf_count_bits : 64);
      tile.metrics.push_back(metric);
      if (has_selector) tile.selector_slots.push_back(slot);
    }
  }

  RouterName router_;
  std::array<Tile, tile_count> tiles_;
};

}  // namespace

Schema aries_schema() {
  Schema schema{"gpcd_aries_tiles", {router_metric()}, "tile"};
  std::vector<Metric>& metrics = schema.row_metrics;
  for (const TileRegister& source : tile_registers) {
    metrics.push_back(counter(source.metric, source.unit, source.help));
  }
  metrics.push_back(resets_metric());
  metrics.push_back(
      gauge("colbuf_request_selector", code_unit, "Channel of colbuf_request_stalls"));
  metrics.push_back(
      gauge("colbuf_response_selector", code_unit, "Channel of colbuf_response_stalls"));
  return schema;
}

Parts aries_parts(Context context, const RouterName& router) {
  Parts parts;
  parts.push_back(std::make_unique<Tiles>(context, router));
  return parts;
}

}  // namespace tessera::samplers::gpcd
