#pragma once

#include <optional>

#include <tessera/csv.hpp>
#include <tessera/json.hpp>

#include "apps/cli/table.hpp"
#include "core/model/sample.hpp"

namespace tessera::cli {

/// Prints samples one after another. CSV gets a header line whenever the columns change.
class SamplePrinter {
 public:
  explicit SamplePrinter(Format format) : format_(format) {}

  /// `stale` is given only for a latest value.
  void print(const Sample& sample, std::optional<bool> stale = std::nullopt);

 private:
  void append_json(const Sample& sample, std::optional<bool> stale);
  void append_table(const Sample& sample, bool stale);

  Format format_;
  SchemaPtr schema_;
  std::vector<Field> fields_;
  std::vector<Field> row_fields_;
  std::optional<JsonLayout> json_;
  std::optional<CsvLayout> csv_;
  std::string csv_header_;
  std::string out_;
};

}  // namespace tessera::cli
