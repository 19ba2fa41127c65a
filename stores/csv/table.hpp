// The lines of one schema and header, in all files: first surveyed, and then turned into samples.
#pragma once

#include <functional>

#include "core/model/sample.hpp"
#include "stores/csv/column_survey.hpp"
#include "stores/csv/header.hpp"

namespace tessera::stores::csv {

/// What CSV does not carry.
struct Knowledge {
  std::vector<Schema> schemas;  ///< As `tessera plugins` lists them.
  /// Fills in further kinds and units.
  std::function<void(Schema&)> add_meanings = [](Schema&) {};
};

class Table;

/// One sample's lines, and the identity that they give or were given.
struct SampleLines {
  Table* table = nullptr;
  std::string producer;
  std::string set;
  uint64_t epoch = 0;
  uint64_t seq = 0;
  Nanos time{};
  std::vector<Record> records;
};

/// Where a metric's values stand in a line.
struct MetricSource {
  size_t first_column = 0;
  size_t column_count = 1;
  bool is_packed = false;
};

/// A schema, and the way from lines to its cells.
struct TablePlan {
  SchemaPtr schema;
  std::vector<MetricSource> own;
  std::vector<MetricSource> of_rows;
  size_t label_field = Header::absent;
};

/// What the lines under a header have shown.
struct TableSurvey {
  struct OfColumn {
    ColumnSurvey values;
    bool differs_between_rows = false;
    bool is_set_without_rows = false;
  };

  std::vector<OfColumn> columns;
  bool has_several_rows = false;
};

class Table {
 public:
  Table(std::string schema_name, Header header);

  const Header& header() const { return header_; }

  void survey(const SampleLines& lines);

  /// Call it once all lines are surveyed. Throws FormatError, with the line's number and the cause.
  Sample make_sample(const SampleLines& lines, const Knowledge& knowledge);

 private:
  bool has_rows(const SampleLines& lines) const;
  bool marks_as_text(const Record& record, size_t field) const;
  std::vector<std::string> labels_of(const SampleLines& lines) const;
  Sample make_empty_sample(const SampleLines& lines);
  void put_values(const Record& record, bool of_row, size_t cell, tessera_set& cells) const;
  void put_value(const Record& record, const Column& column, const Metric& metric, size_t cell,
                 tessera_set& cells) const;

  std::string schema_name_;
  Header header_;
  TableSurvey survey_;
  TablePlan plan_;
  std::string plan_error_;
  LabelsPtr labels_;
};

}  // namespace tessera::stores::csv
