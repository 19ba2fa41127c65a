// Where a table keeps the metrics for which it has no columns left: in three arrays of each line.
// A line describes those itself, so names that come and go leave nothing behind in the catalogue.
#pragma once

#include <string>
#include <vector>

#include <tessera/cells.hpp>

#include "stores/clickhouse/catalogue.hpp"
#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {

/// Names, types and values. No metric's column begins with an underscore.
std::vector<SqlColumn> overflow_columns();
bool has_overflow(const Survey& survey, const Server& server, const std::string& table);

/// Codes the three arrays for some of a layout's metrics, which must outlive it.
class OverflowEncoder {
 public:
  /// `chosen` are indexes into `metrics`, in order.
  OverflowEncoder(const std::vector<Metric>& metrics, const std::vector<size_t>& chosen);

  void put_arrays(std::string& line, Cells cells, size_t first_cell) const;

 private:
  struct Source {
    const Metric* metric;
    size_t cell;
  };

  std::string names_and_types_;
  std::vector<Source> sources_;
};

/// The metric that an element of the names and one of the types describe.
Metric overflow_metric(std::string_view name, std::string_view type);

/// A line's three arrays, as views of the server's answer.
struct Overflow {
  struct Entry {
    std::string_view name;
    std::string_view type;
    std::optional<std::string_view> value;
  };

  /// Takes them from the front of `values`.
  explicit Overflow(Values& values);

  std::vector<Entry> entries;
};

/// Takes the next number from the front of a value, as the bits of a cell. Nothing if it is absent.
std::optional<uint64_t> take_overflow_number(std::string_view& value, Type type);

}  // namespace tessera::clickhouse
