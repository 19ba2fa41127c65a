// Gemini's sets: tiles, links and nic.
#include <array>

#include "samplers/gpcd/counter_group.hpp"
#include "samplers/gpcd/part.hpp"

namespace tessera::samplers::gpcd {
namespace {

constexpr unsigned counter_bits = 48;
/// No counter gains more than one in a cycle of the 800 MHz clock.
constexpr double most_per_second = 1e9;

double real(uint64_t number) {
  return static_cast<double>(number);
}

// ---- Tiles ----

/// The static counters come first, in the order of their registers.
enum TileMetric : size_t {
  phits_vc0,
  phits_vc1,
  packets_vc0,
  packets_vc1,
  inq_stall_cycles,
  credit_stall_cycles,
  static_counters,
  tile_resets = static_counters,
  tile_link,
  first_filter_metric
};

constexpr size_t channels = 2;
constexpr size_t filters_per_channel = 4;
/// The setups, their counters, and the counter of packets that match all.
constexpr size_t filter_registers = 2 * filters_per_channel + 1;

uint64_t tile_base(size_t tile) {
  return 0x2001000 + row_of(tile) * 0x20000 + column_of(tile) * 0x2000;
}

Schema tiles_schema(bool with_filters) {
  Schema schema{
      "gpcd_gemini_tiles",
      {router_metric()},
      "tile",
      {counter("phits_vc0", "phits", "Phits of 3 bytes received on channel 0 (requests)"),
       counter("phits_vc1", "phits", "Phits of 3 bytes received on channel 1 (responses)"),
       counter("packets_vc0", "packets", "Packets received on channel 0"),
       counter("packets_vc1", "packets", "Packets received on channel 1"),
       counter("inq_stall_cycles", "cycles", "Cycles of 1.25 ns that the input queue stalled"),
       counter("credit_stall_cycles", "cycles", "Cycles of 1.25 ns that output awaited credit"),
       resets_metric(), text("link", 8, "Where the tile leads: a direction, or nic")}};
  for (size_t channel = 0; with_filters && channel < channels; ++channel) {
    // These are in the order of their registers. They are gauges, since their width is not known.
    const std::string prefix = "filter_vc" + std::to_string(channel) + "_";
    for (size_t i = 0; i < filters_per_channel; ++i) {
      schema.row_metrics.push_back(gauge(prefix + std::to_string(i) + "_setup", code_unit,
                                         "With 'filters': a filter's raw setup; 0 while unset"));
    }
    for (size_t i = 0; i < filters_per_channel; ++i) {
      schema.row_metrics.push_back(gauge(prefix + std::to_string(i), "packets",
                                         "With 'filters': a filter's raw count, while it is set"));
    }
    schema.row_metrics.push_back(
        gauge(prefix + "all", "packets", "With 'filters': raw count of packets that match all"));
  }
  return schema;
}

// ---- Links ----

enum class LinkMetric {
  tiles,
  capacity,
  traffic,
  packets,
  inq_stall,
  credit_stall,
  bandwidth,
  bandwidth_used,
  packet_size,
  inq_stalled,
  credit_stalled
};

Schema links_schema() {
  return {
      "gpcd_gemini_links",
      {router_metric()},
      "direction",
      {constant("tiles", "tiles", "Tiles that lead in this direction"),
       constant("capacity", "bytes/s", "What those tiles can carry, each way"),
       counter("traffic", "bytes", "Bytes received from this direction"),
       counter("packets", "packets", "Packets received from this direction"),
       counter("inq_stall", "nanoseconds", "Time that input queues stalled, summed over tiles"),
       counter("credit_stall", "nanoseconds", "Time that output awaited credit, summed over tiles"),
       gauge("bandwidth", "bytes/s", "Traffic in the last interval", Type::f64),
       gauge("bandwidth_used", "percent", "Bandwidth as a share of capacity", Type::f64),
       gauge("packet_size", "bytes", "Mean packet in the last interval", Type::f64),
       gauge("inq_stalled", "percent", "Mean share of the interval in input stalls", Type::f64),
       gauge("credit_stalled", "percent", "Mean share of it in credit stalls", Type::f64)}};
}

/// Static counters, summed over a direction's tiles.
struct LinkSums {
  std::array<uint64_t, static_counters> counts{};

  uint64_t bytes() const { return 3 * (counts[phits_vc0] + counts[phits_vc1]); }
  uint64_t packets() const { return counts[packets_vc0] + counts[packets_vc1]; }
  uint64_t nanoseconds(TileMetric cycles) const { return counts[cycles] + counts[cycles] / 4; }
};

class Tiles : public Part {
 public:
  Tiles(Context context, RouterName router, const std::optional<TileMap>& map)
      : Part(context, "tiles"),
        links_(context, "links"),
        router_(std::move(router)),
        map_(map.value_or(TileMap{})),
        tiles_(tile_count, CounterGroup(most_per_second)) {
    for (size_t tile = 0; tile < tile_count; ++tile) {
      for (size_t i = 0; i < static_counters; ++i) {
        tiles_[tile].add(batch_, tile_base(tile) + 0x380 + 8 * i, counter_bits);
      }
    }
    if (context.flag("filters")) add_filters();
    set_.declare(tiles_schema(!filter_slots_.empty()), tile_labels());
    if (map) links_.declare(links_schema(), {directions.begin(), directions.end()});
  }

  void publish() override {
    set_.put(0, router_);
    for (size_t tile = 0; tile < tile_count; ++tile) publish_tile(tile);
    if (!links_.declared()) return;
    links_.put(0, router_);
    for (size_t direction = 0; direction < directions.size(); ++direction) publish_link(direction);
  }

  void skip() override {
    set_.skip();
    links_.skip();
  }

 private:
  void add_filters() {
    for (size_t tile = 0; tile < tile_count; ++tile) {
      for (size_t channel = 0; channel < channels; ++channel) {
        const uint64_t first = tile_base(tile) + 0x200 + 0x48 * channel;
        filter_slots_.push_back(batch_.add(first));
        for (size_t i = 1; i < filter_registers; ++i) batch_.add(first + 8 * i);
      }
    }
  }

  void publish_tile(size_t tile) {
    CounterGroup& counters = tiles_[tile];
    counters.update(batch_);
    const Values row = set_.row(tile);
    for (size_t i = 0; i < static_counters; ++i) row.put(i, counters.total(i));
    row.put(tile_resets, counters.resets());
    if (faces_nic(tile)) row.put(tile_link, "nic");
    if (map_[tile]) row.put(tile_link, directions[map_[tile]->direction]);
    for (size_t channel = 0; !filter_slots_.empty() && channel < channels; ++channel) {
      publish_filters(row, first_filter_metric + channel * filter_registers,
                      filter_slots_[tile * channels + channel]);
    }
  }

  void publish_filters(Values row, size_t first_metric, size_t first_slot) const {
    const auto copy = [&](size_t i) { row.put(first_metric + i, batch_.value(first_slot + i)); };
    for (size_t filter = 0; filter < filters_per_channel; ++filter) {
      copy(filter);
      // Which bit means "valid" is not known, so any bit counts as set.
      if (batch_.value(first_slot + filter) == 0) continue;
      copy(filters_per_channel + filter);
      copy(filter_registers - 1);
    }
  }

  void publish_link(size_t direction) const {
    LinkSums total;
    LinkSums change;
    uint64_t tiles = 0;
    uint64_t capacity = 0;
    bool has_changes = true;
    for (size_t tile = 0; tile < tile_count; ++tile) {
      if (!map_[tile] || map_[tile]->direction != direction) continue;
      ++tiles;
      capacity += map_[tile]->bytes_per_second;
      has_changes = has_changes && tiles_[tile].has_changes();
      for (size_t i = 0; i < static_counters; ++i) {
        total.counts[i] += tiles_[tile].total(i);
        change.counts[i] += tiles_[tile].change(i);
      }
    }

    const Values row = links_.row(direction);
    row.put(LinkMetric::tiles, tiles);
    row.put(LinkMetric::capacity, capacity);
    if (tiles == 0) return;
    row.put(LinkMetric::traffic, total.bytes());
    row.put(LinkMetric::packets, total.packets());
    row.put(LinkMetric::inq_stall, total.nanoseconds(inq_stall_cycles));
    row.put(LinkMetric::credit_stall, total.nanoseconds(credit_stall_cycles));
    if (!has_changes || batch_.seconds() <= 0) return;

    // A read's time is known only to within its duration, so a full link can seem to exceed 100%.
    const auto percent = [&](uint64_t amount, double most_in_a_second) {
      return std::min(100.0, 100 * real(amount) / (most_in_a_second * batch_.seconds()));
    };
    const double tile_ns = 1e9 * real(tiles);
    row.put(LinkMetric::bandwidth, real(change.bytes()) / batch_.seconds());
    row.put(LinkMetric::bandwidth_used, percent(change.bytes(), real(capacity)));
    row.put(LinkMetric::inq_stalled, percent(change.nanoseconds(inq_stall_cycles), tile_ns));
    row.put(LinkMetric::credit_stalled, percent(change.nanoseconds(credit_stall_cycles), tile_ns));
    if (change.packets() > 0) {
      row.put(LinkMetric::packet_size, real(change.bytes()) / real(change.packets()));
    }
  }

  Set links_;
  RouterName router_;
  TileMap map_;
  std::vector<CounterGroup> tiles_;
  std::vector<size_t> filter_slots_;  ///< The first of each tile's channels.
};

// ---- NIC ----

struct NicRegister {
  const char* metric;
  const char* unit;
  const char* cray_name;
  uint64_t address;
};

enum NicCounter : size_t {
  orb_vc0_flits,
  orb_vc0_packets,
  orb_vc1_flits,
  orb_vc1_packets,
  npt_acp_flits,
  npt_nrp_flits,
  npt_npt_flits,
  npt_nl_rsp_packets,
  rat_vc0_data_flits,
  tarb_fma_flits,
  tarb_fma_packets,
  tarb_bte_flits,
  tarb_bte_packets,
  nic_counters
};

constexpr std::array<NicRegister, nic_counters> nic_registers = {{
    {"orb_vc0_flits", "flits", "GM_ORB_PERF_VC0_FLITS", 0x5018040},
    {"orb_vc0_packets", "packets", "GM_ORB_PERF_VC0_PKTS", 0x5018038},
    {"orb_vc1_flits", "flits", "GM_ORB_PERF_VC1_FLITS", 0x5018020},
    {"orb_vc1_packets", "packets", "GM_ORB_PERF_VC1_PKTS", 0x5018018},
    {"npt_acp_flits", "flits", "GM_NPT_PERF_ACP_FLIT_CNTR", 0x5e00140},
    {"npt_nrp_flits", "flits", "GM_NPT_PERF_NRP_FLIT_CNTR", 0x5e00160},
    {"npt_npt_flits", "flits", "GM_NPT_PERF_NPT_FLIT_CNTR", 0x5e00180},
    {"npt_nl_rsp_packets", "packets", "GM_NPT_PERF_NL_RSP_PKT_CNTR", 0x5e001c0},
    {"rat_vc0_data_flits", "flits", "GM_RAT_PERF_DATA_FLITS_VC0", 0x5980118},
    {"tarb_fma_flits", "flits", "GM_TARB_PERF_FMA_FLITS", 0x5800240},
    {"tarb_fma_packets", "packets", "GM_TARB_PERF_FMA_PKTS", 0x5800248},
    {"tarb_bte_flits", "flits", "GM_TARB_PERF_BTE_FLITS", 0x5800220},
    {"tarb_bte_packets", "packets", "GM_TARB_PERF_BTE_PKTS", 0x5800228},
}};

/// In the order of payload_thirds().
constexpr std::array<std::pair<const char*, const char*>, 6> nic_figures = {{
    {"total_input", "Payload received"},
    {"total_output_a", "Payload sent, by estimate A"},
    {"total_output_b", "Payload sent, by estimate B"},
    {"fma_output", "Payload sent by fast memory access"},
    {"bte_output_a", "Payload sent by the block transfer engine, by estimate A"},
    {"bte_output_b", "Payload sent by the block transfer engine, by estimate B"},
}};

/// The last interval's payload by LDMS's formulas, in thirds of a byte so that nothing is rounded.
std::array<int64_t, nic_figures.size()> payload_thirds(const CounterGroup& counters) {
  const auto of = [&](NicCounter which) { return static_cast<int64_t>(counters.change(which)); };
  constexpr int64_t flit = 3 * 16;
  const int64_t input = flit * (of(rat_vc0_data_flits) + of(orb_vc1_flits) - of(orb_vc1_packets));
  const int64_t requests = flit * (of(orb_vc0_flits) - of(orb_vc0_packets));
  const int64_t responses =
      flit * (of(npt_acp_flits) + of(npt_nrp_flits) + of(npt_npt_flits) - of(npt_nl_rsp_packets));
  const int64_t fma = flit * (of(tarb_fma_flits) - of(tarb_fma_packets));
  const int64_t bte_a = flit * (of(tarb_bte_flits) - of(tarb_bte_packets));
  const int64_t bte_b = 64 * (of(tarb_bte_flits) - 2 * of(tarb_bte_packets));
  return {input, requests + responses, fma + bte_b + responses, fma, bte_a, bte_b};
}

/// A total and a rate for each figure, then the registers, then the resets.
Schema nic_schema() {
  Schema schema{"gpcd_gemini_nic"};
  for (const auto& [name, help] : nic_figures) {
    schema.metrics.push_back(counter(name, "bytes", help));
    schema.metrics.push_back(gauge(std::string(name) + "_rate", "bytes/s", help, Type::f64));
  }
  for (const NicRegister& source : nic_registers) {
    schema.metrics.push_back(counter(source.metric, source.unit, source.cray_name));
  }
  schema.metrics.push_back(resets_metric());
  return schema;
}

/// A total of differences between registers. The registers are not read at one instant, so an
/// interval can come out below zero. That deficit is taken from later intervals, so the total never
/// falls.
struct Payload {
  uint64_t bytes = 0;
  int64_t pending_thirds = 0;

  /// Returns what the total has gained.
  uint64_t add(int64_t thirds) {
    pending_thirds += thirds;
    const int64_t gain = std::max<int64_t>(0, pending_thirds / 3);
    pending_thirds -= 3 * gain;
    bytes += gain;
    return gain;
  }
};

class Nic : public Part {
 public:
  explicit Nic(Context context) : Part(context, "nic") {
    for (const NicRegister& source : nic_registers) {
      counters_.add(batch_, source.address, counter_bits);
    }
    set_.declare(nic_schema());
  }

  void publish() override {
    counters_.update(batch_);
    const auto thirds = payload_thirds(counters_);
    for (size_t i = 0; i < payloads_.size(); ++i) {
      if (counters_.has_changes()) {
        set_.put(2 * i + 1, real(payloads_[i].add(thirds[i])) / batch_.seconds());
      }
      set_.put(2 * i, payloads_[i].bytes);
    }
    size_t metric = 2 * payloads_.size();
    for (size_t i = 0; i < nic_counters; ++i) set_.put(metric++, counters_.total(i));
    set_.put(metric, counters_.resets());
  }

 private:
  CounterGroup counters_{most_per_second};
  /// These totals start from 0. The registers have wrapped at different times, so only their
  /// changes can be combined.
  std::array<Payload, nic_figures.size()> payloads_;
};

}  // namespace

std::vector<Schema> gemini_schemas() {
  return {tiles_schema(true), links_schema(), nic_schema()};
}

Parts gemini_parts(Context context, const RouterName& router, const std::optional<TileMap>& map) {
  Parts parts;
  parts.push_back(std::make_unique<Tiles>(context, router, map));
  parts.push_back(std::make_unique<Nic>(context));
  return parts;
}

}  // namespace tessera::samplers::gpcd
