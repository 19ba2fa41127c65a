// What a header line says about the fields of the lines below it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tessera/schema.hpp>

#include "stores/csv/record_reader.hpp"

namespace tessera::stores::csv {

enum class Dialect : uint8_t {
  tessera,
  ldms,
  decomposed,  ///< Of store_csv with a decomposition, which does not number a list's entries.
};

/// A field that holds a metric, or an element of one.
struct Column {
  std::string name;  ///< Without the name of its list.
  size_t field = 0;
  bool is_in_list = false;
  std::optional<Type> type;  ///< From a KIND file.
  bool is_packed = false;    ///< By the KIND file, the field holds a whole array.
};

struct Header {
  /// A Record gives an empty field for it.
  static constexpr size_t absent = SIZE_MAX;

  Dialect dialect = Dialect::tessera;
  size_t field_count = 0;
  bool quotes_strings = false;  ///< LDMS's ietfcsv.
  bool has_milliseconds = false;

  size_t time = absent;
  size_t microseconds = absent;
  size_t producer = absent;
  size_t set = absent;
  size_t epoch = absent;
  size_t seq = absent;
  size_t job_id = absent;
  size_t component_id = absent;
  size_t app_id = absent;
  size_t row = absent;  ///< The row's label, or the entry's position.
  /// Metrics that tell a producer's sets apart, where the lines do not name them.
  std::vector<size_t> set_keys;

  std::string list;
  std::vector<Column> columns;

  /// Without the apostrophe by which Tessera guards text against spreadsheets.
  std::string_view text(const Record& record, size_t field) const {
    const std::string_view found = record[field];
    return found.substr(dialect == Dialect::tessera && found.starts_with('\'') ? 1 : 0);
  }
};

/// The names of the columns with which each of Tessera's lines begins.
const std::vector<std::string>& identity_columns();

/// The names in a record that is a header, or that ends in one, and otherwise none.
std::vector<std::string> header_names(const Record& record);

/// Whether a torn line stands before the header, as after ldmsd was killed and started again.
bool has_line_before_header(const Record& record);

/// `kinds` is the line of a KIND file, which is used if it fits. Throws FormatError.
Header parse_header(const Record& record, const Record& kinds);

}  // namespace tessera::stores::csv
