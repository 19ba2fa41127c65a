#pragma once

#include <map>

#include "stores/common/column_decoder.hpp"
#include "stores/common/reading.hpp"

namespace tessera::stores {

/// What the fixed columns of an SQL store say of a sample.
struct FixedValues {
  Producer producer;
  std::string_view set;
  std::string_view epoch;  ///< In hexadecimal.
  uint64_t seq = 0;
  Nanos time{};
  std::string_view job_id;  ///< Empty when absent.
  uint64_t app_id = 0;      ///< 0 when absent.
};

/// A sample of that set, with all its values absent.
Sample empty_sample(FixedValues fixed, SchemaPtr schema, LabelsPtr labels);

/// Makes samples, with the selected metrics, out of lines from a schema's two tables.
class SampleBuilder {
 public:
  /// The selection must outlive it.
  explicit SampleBuilder(const Selection& selection) : selection_(selection) {}

  /// Takes all columns of both tables. Returns whether the selected ones have changed.
  bool follow(std::vector<stores::StoredColumn> own, const std::string& row_name,
              std::vector<stores::StoredColumn> rows);

  ColumnDecoder& own() { return own_; }
  ColumnDecoder& rows() { return rows_; }
  /// Whether any selected metric belongs to a row.
  bool has_rows() const { return !row_name_.empty(); }

  /// After this, add one line to own(), and one to rows() for each label.
  void begin_sample();
  Sample build(FixedValues fixed, const std::vector<std::string>& labels);

 private:
  using Choices = std::pair<ColumnDecoder::Choice, ColumnDecoder::Choice>;

  const Selection& selection_;
  ColumnDecoder own_;
  ColumnDecoder rows_;
  std::string row_name_;
  std::map<Choices, SchemaPtr> schemas_;
  LabelsPtr labels_;
};

}  // namespace tessera::stores
