#include "samplers/amdgpu/metrics_table.hpp"

#include <algorithm>
#include <cstring>

namespace tessera::samplers::amdgpu {
namespace {

// The layouts are gpu_metrics_v1_3 to v1_9 of the kernel's kgd_pp_interface.h.
constexpr unsigned first_revision = 3;
constexpr unsigned tagged_revision = 9;
constexpr size_t fixed_sizes[] = {120, 288, 360, 1664, 2208, 3872};
constexpr unsigned untagged = UINT32_MAX;

/// The units that a tag can name, as far as they are needed.
enum Unit : uint8_t {
  none = 0,
  megahertz = 1,
  celsius = 2,
  watts = 3,
  kilobytes = 9,
  percent = 10
};

struct Place {
  Field field;
  size_t width;                                        ///< In bytes, in the fixed layouts.
  size_t count;                                        ///< Of elements there, from 1.4 on.
  std::array<size_t, std::size(fixed_sizes)> offsets;  ///< 0 where a layout lacks the field.
  unsigned id;                                         ///< In 1.9.
  Unit unit;
};

// The throttle_status of 1.4 and 1.5 is left out, because the driver always writes 0 there.
// clang-format off
constexpr Place places[] = {
    //                                   1.3  1.4  1.5  1.6  1.7  1.8
    {Field::temperature,          2, 1, {  6,   4,   4,   4,   4,   4},  0, celsius},
    {Field::memory_temperature,   2, 1, {  8,   6,   6,   6,   6,   6},  1, celsius},
    {Field::power,                2, 1, { 22,  10,  10,  10,  10,  10},  3, watts},
    {Field::gpu_activity,         2, 1, { 16,  12,  12,  12,  12,  12},  4, percent},
    {Field::memory_activity,      2, 1, { 18,  14,  14,  14,  14,  14},  5, percent},
    {Field::summed_activity,      4, 1, { 80,  56, 120,  68,  76,  76}, 20, percent},
    {Field::time,                 8, 1, { 32,  32,  96,   0,   0,   0}, untagged, none},
    {Field::energy,               8, 1, { 24,  24,  88,  16,  24,  24},  7, none},
    {Field::ticks,                4, 1, {  0,   0,   0,  32,  40,  40},  9, none},
    {Field::prochot_ticks,        4, 1, {  0,   0,   0,  36,  44,  44}, 10, none},
    {Field::power_ticks,          4, 1, {  0,   0,   0,  40,  48,  48}, 11, none},
    {Field::socket_heat_ticks,    4, 1, {  0,   0,   0,  44,  52,  52}, 12, none},
    {Field::regulator_heat_ticks, 4, 1, {  0,   0,   0,  48,  56,  56}, 13, none},
    {Field::memory_heat_ticks,    4, 1, {  0,   0,   0,  52,  60,  60}, 14, none},
    {Field::pcie_replays,         8, 1, {  0,  88, 152, 104, 112, 112}, 25, none},
    {Field::xgmi_read,            8, 8, {  0, 104, 176, 128, 136, 136}, 29, kilobytes},
    {Field::xgmi_written,         8, 8, {  0, 168, 240, 192, 200, 200}, 30, kilobytes},
    {Field::compute_clock,        2, 8, { 54, 240, 312, 264, 296, 296}, 33, megahertz},
    {Field::memory_clock,         2, 1, { 58, 280, 352, 304, 336, 336}, 37, megahertz},
    {Field::throttle_bits,        8, 1, {112,   0,   0,   0,   0,   0}, untagged, none}};
// clang-format on

template <class Number>
uint64_t load(std::string_view bytes) {
  Number number = 0;
  memcpy(&number, bytes.data(), sizeof number);
  return number;
}

uint64_t load(std::string_view bytes, size_t width) {
  if (width == 1) return load<uint8_t>(bytes);
  if (width == 2) return load<uint16_t>(bytes);
  return width == 4 ? load<uint32_t>(bytes) : load<uint64_t>(bytes);
}

/// Stores the sum of the elements, or their mean for the compute clock. An element with all bits
/// set means "not available", and is skipped.
void enter(MetricsTable& table, Field field, std::string_view elements, size_t width) {
  uint64_t sum = 0;
  uint64_t count = 0;
  for (; !elements.empty(); elements.remove_prefix(width)) {
    const uint64_t value = load(elements, width);
    if (value == UINT64_MAX >> (64 - 8 * width)) continue;
    sum += value;
    ++count;
  }
  if (count > 0)
    table.values[static_cast<size_t>(field)] = field == Field::compute_clock ? sum / count : sum;
}

bool decode_fixed(std::string_view bytes, MetricsTable& table) {
  const size_t layout = table.revision - first_revision;
  if (bytes.size() != fixed_sizes[layout]) return false;
  for (const Place& place : places) {
    const size_t size = place.width * (layout == 0 ? 1 : place.count);
    if (const size_t offset = place.offsets[layout]; offset != 0)
      enter(table, place.field, bytes.substr(offset, size), place.width);
  }
  return true;
}

/// A count follows the header, and then that many tags, each with its values and no padding.
bool decode_tagged(std::string_view bytes, MetricsTable& table) {
  if (bytes.size() < 8) return false;
  uint64_t left = load<uint32_t>(bytes.substr(4));
  for (bytes.remove_prefix(8); left > 0; --left) {
    if (bytes.size() < 8) return false;
    const uint64_t tag = load<uint64_t>(bytes);
    const size_t count = tag & 0x3ff;
    const uint64_t id = tag >> 10 & 0x3ff;
    const uint64_t type = tag >> 20 & 0xf;  // u8, s8, u16, s16 and so on
    const uint64_t unit = tag >> 24 & 0xff;
    const size_t width = size_t{1} << type / 2;
    if (type > 7 || bytes.size() - 8 < count * width) return false;
    const std::string_view elements = bytes.substr(8, count * width);
    bytes.remove_prefix(8 + elements.size());

    const Place* place = std::find_if(std::begin(places), std::end(places),
                                      [&](const Place& known) { return known.id == id; });
    if (place == std::end(places) || place->unit != unit || type % 2 != 0) continue;
    if (count == 1 || place->count > 1) enter(table, place->field, elements, width);
  }
  return bytes.empty();
}

}  // namespace

std::optional<MetricsTable> MetricsTable::decode(std::string_view bytes) {
  if (bytes.size() < 4 || load<uint16_t>(bytes) != bytes.size() || bytes[2] != 1)
    return std::nullopt;
  MetricsTable table{static_cast<uint8_t>(bytes[3])};
  if (table.revision < first_revision || table.revision > tagged_revision) return std::nullopt;
  const auto decode_rest = table.revision == tagged_revision ? decode_tagged : decode_fixed;
  return decode_rest(bytes, table) ? std::optional(table) : std::nullopt;
}

}  // namespace tessera::samplers::amdgpu
