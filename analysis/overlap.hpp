// Rows can overlap: a bond and its ports, a disk and its partitions, a package and its cores.
// No sum or mean may count the same thing twice.
#pragma once

#include <string>
#include <vector>

#include "analysis/values.hpp"

namespace tessera::analysis {

/// Where a row stands among the others.
struct RowOverlap {
  enum class Kind : uint8_t {
    hardware,     ///< It is hardware of its own, and always counts.
    stacked,      ///< Its values are also those of hardware beneath it.
    no_hardware,  ///< No hardware is involved, as with lo or a loop device.
    unknown,
  };

  Kind kind = Kind::hardware;
  /// For a stacked row, the rows at the bottom. Empty if they are not known.
  std::vector<std::string> beneath;
};

/// One share of a node's total. Several of its sets may each have some parts, or the same ones.
struct Part {
  std::string name;
  double value = 0;  ///< NaN if the part is there, but its value is unknown.
  RowOverlap overlap;
};
using Parts = std::vector<Part>;

/// Whether a schema is this one, or a site's variant of it such as meminfo_x86.
bool is_variant_of(std::string_view schema, std::string_view stem);

/// By the kernel's naming, for samples that do not say.
RowOverlap overlap_of_interface(const std::string& name);
RowOverlap overlap_of_disk(const std::string& name);

/// By the row metric `hardware` if the sampler gives one, and otherwise by the row's label.
RowOverlap overlap_of_row(const Sample& sample, size_t row);

/// The parts that count everything once. Nothing if that cannot be told.
std::optional<Parts> without_overlap(Parts parts);

/// Each is nothing if there are no parts, or if one that counts is unknown.
Number sum_of(const Parts& parts);
Number mean_of(const Parts& parts);

}  // namespace tessera::analysis
