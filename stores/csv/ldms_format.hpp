// The words of LDMS's store_csv, for the writer and the reader.
#pragma once

#include <string_view>

#include <tessera/schema.hpp>

namespace tessera::stores::ldms_format {

constexpr const char* seconds_column = "Time";
constexpr const char* milliseconds_column = "Time_msec";
constexpr const char* microseconds_column = "Time_usec";
constexpr const char* producer_column = "ProducerName";
constexpr std::string_view id_columns[] = {"component_id", "job_id", "app_id"};

/// After a list's name: the position of the line's entry.
constexpr const char* entry_suffix = "_entry_idx";
/// A table of Tessera's own is the list ROW_list, whose first member is the row's label.
constexpr const char* list_suffix = "_list";
constexpr const char* label_member = "name";

/// These stand between the schema and the time, if any, in the names of a data file's companions.
constexpr const char* header_infix = ".HEADER";
constexpr const char* kinds_infix = ".KIND";

/// LDMS's strings end in a NUL, so text with room for one byte is its type `char`.
inline bool is_char(const Metric& metric) {
  return metric.type == Type::text && metric.length == 1;
}

/// What a KIND file says of one value.
inline std::string_view kind_of(const Metric& metric) {
  if (metric.type == Type::text) return is_char(metric) ? "char" : "char[]";
  return metric.type == Type::f64 ? "d64" : name_of(metric.type);
}

}  // namespace tessera::stores::ldms_format
