// What an LDMS schema has beyond its metrics. It travels in the notes of Tessera's schema, so that
// any daemon further up can serve the set, or write its CSV, as LDMS would have.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tessera/schema.hpp>

namespace tessera::ldms {

/// The metrics that stock sets begin with, and that Tessera keeps in a sample's header.
inline const std::vector<std::string>& id_names() {
  static const std::vector<std::string> names = {"component_id", "job_id", "app_id"};
  return names;
}

/// Ends a native set and each of its records: an array of u64 with a bit for each value before it,
/// from the first, that is absent.
constexpr std::string_view absence_flags = "tessera_absent";

struct Shape {
  std::vector<std::string> ids = id_names();  ///< Those that it has.
  std::string record;                         ///< Empty for a list of plain values.
  size_t record_at = 0;                       ///< How many of the set's own metrics come first.
  std::string list;
  size_t list_at = 0;

  /// Returns nothing for a native schema.
  static std::optional<Shape> of(const Schema& schema);
  std::string notes() const;
};

}  // namespace tessera::ldms
