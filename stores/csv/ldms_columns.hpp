// Samples as the lines of LDMS's store_csv.
#pragma once

#include <string>
#include <vector>

#include <tessera/cells.hpp>

#include "stores/csv/settings.hpp"

namespace tessera::stores {

/// What a file says about its lines.
struct LdmsHeading {
  std::string schema;
  std::string header;
  std::string kinds;    ///< The content of the KIND file.
  std::string columns;  ///< The header as it would be with the default options.
};

class LdmsColumns {
 public:
  /// The schema must outlive this. Throws Rejected if its ldms.* notes do not fit it.
  LdmsColumns(const Schema& schema, LdmsStyle style);

  LdmsHeading heading() const;
  /// Throws Rejected, having added nothing, for a time before 1970.
  void append(std::string& out, const tessera_sample& sample) const;

 private:
  enum class Id : uint8_t { component, job, app };

  void read_ids(std::string_view names);
  void read_list();
  size_t read_position(const std::string& key) const;
  [[noreturn]] void reject(const std::string& cause) const;

  std::string header(LdmsStyle style) const;
  std::string kinds() const;
  void append_start(std::string& out, const tessera_sample& sample) const;

  const Schema& schema_;
  LdmsStyle style_;
  bool is_native_;  ///< Not a schema of LDMS's own.
  std::vector<Id> ids_ = {Id::component, Id::job, Id::app};
  std::string list_;
  size_t list_at_;                   ///< How many of the set's own metrics come before the list.
  std::optional<size_t> record_at_;  ///< The same for the record type. Plain values have none.
  std::vector<Field> fields_;
  std::vector<Field> row_fields_;
  size_t fields_before_list_ = 0;
  size_t own_cells_;
  size_t row_cells_;
};

}  // namespace tessera::stores
