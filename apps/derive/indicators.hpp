// The figures that say at a glance what a node does. Each comes from a sample whose counters are
// rates, of a native schema or one of LDMS's, and is nothing if a value that it needs is absent.
#pragma once

#include <optional>
#include <string_view>

#include "core/model/sample.hpp"

namespace tessera::derive {

using Figure = std::optional<double>;
/// Nothing for the set's own values.
using Row = std::optional<size_t>;

inline double as_number(Cells cells, size_t cell, Type type) {
  if (widened(type) == Type::f64) return cells.as_double(cell);
  return widened(type) == Type::s64 ? static_cast<double>(cells.as_signed(cell))
                                    : static_cast<double>(cells.as_unsigned(cell));
}

/// A finite number, or nothing. `name` may be an array's element, as NAME[INDEX].
Figure number_of(const Sample& sample, Row row, std::string_view name);
/// Empty if absent.
std::string_view text_of(const Sample& sample, Row row, std::string_view name);

enum class Subject : uint8_t { cpu, memory, network, load, other };
/// What a schema tells of. A site's variants, such as meminfo_x86, count too.
Subject subject_of(std::string_view schema);

/// In percent. For the node, that of all CPUs, or of those that the sample has rows for.
Figure cpu_busy(const Sample& rates, Row row = {});
/// In bytes: all but what the kernel could free for a new job.
Figure memory_used(const Sample& sample);
Figure memory_total(const Sample& sample);
/// Bytes a second, in and out. `suffix` ends the metrics' names.
Figure interface_traffic(const Sample& rates, Row row, const std::string& suffix = "");

/// Named parts of a node's total. Several of its sets may each have some of them, or the same ones.
using Parts = std::vector<std::pair<std::string, double>>;
/// Of all but lo.
Parts traffic_by_interface(const Sample& rates);

/// In percent: the longer of a Gemini tile's input and credit stalls.
Figure tile_stalled(const Sample& rates, Row row);

}  // namespace tessera::derive
