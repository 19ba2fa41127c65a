#include "apps/query/table_printer.hpp"

#include <algorithm>

#include "apps/cli/table.hpp"
#include "core/base/units.hpp"

namespace tessera::query {
namespace {

using cli::Entry;

constexpr size_t page_lines = 1000;

/// Metrics of one name line up, even where their types differ.
bool have_like_columns(const Schema& one, const Schema& other) {
  const auto alike = [](const std::vector<Metric>& left, const std::vector<Metric>& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                      [](const Metric& a, const Metric& b) {
                        return a.name == b.name && a.is_array() == b.is_array() &&
                               (!a.is_array() || a.length == b.length);
                      });
  };
  return &one == &other ||
         (alike(one.metrics, other.metrics) && alike(one.row_metrics, other.row_metrics));
}

/// The columns that are left out of a page on which they would say nothing.
struct Extras {
  bool set = false;
  bool job = false;
};

std::vector<std::string> heading(const Schema& schema, Extras extras) {
  std::vector<std::string> columns = {"time", "producer"};
  if (extras.set) columns.emplace_back("set");
  if (extras.job) columns.emplace_back("job_id");
  if (schema.has_table()) columns.push_back(schema.row_name);
  for (const Field& field : fields_of(schema.row_metrics)) columns.push_back(field.name);
  for (const Field& field : fields_of(schema.metrics)) columns.push_back(field.name);
  return columns;
}

/// The set's own values stand at the end of its first line.
void add_lines(cli::Table& report, const Sample& sample, Extras extras) {
  const SetInfo& set = *sample.set;
  const std::vector<Field> fields = fields_of(set.schema->metrics);
  const std::vector<Field> row_fields = fields_of(set.schema->row_metrics);
  std::vector<Entry> start = {format_time(sample.time), set.producer.name};
  if (extras.set) start.emplace_back(set.name);
  if (extras.job) start.push_back(Entry::text_or_absent(sample.job_id));

  for (size_t row = 0; row < std::max<size_t>(set.row_count(), 1); ++row) {
    std::vector<Entry> line = start;
    if (set.row_count() > 0) {
      line.emplace_back(set.labels->names[row]);
      for (const Field& field : row_fields) {
        line.push_back(Entry::of(sample.cells(), field, set.first_cell_of_row(row)));
      }
    } else if (set.schema->has_table()) {
      line.resize(line.size() + 1 + row_fields.size());
    }
    for (const Field& field : fields) {
      line.push_back(row == 0 ? Entry::of(sample.cells(), field) : Entry(""));
    }
    report.add(std::move(line));
  }
}

}  // namespace

void TablePrinter::print(Sample sample) {
  if (!page_.empty() && !have_like_columns(*page_.back().set->schema, *sample.set->schema)) {
    end_page();
  }
  lines_ += std::max<size_t>(sample.set->row_count(), 1);
  page_.push_back(std::move(sample));
  if (lines_ >= page_lines) end_page();
}

void TablePrinter::end_page() {
  if (page_.empty()) return;
  const Schema& schema = *page_.front().set->schema;
  Extras extras;
  for (const Sample& sample : page_) {
    extras.set = extras.set || sample.set->name != schema.name;
    extras.job = extras.job || !sample.job_id.empty();
  }
  cli::Table report(heading(schema, extras));
  for (const Sample& sample : page_) add_lines(report, sample, extras);
  cli::print(report.render(cli::Format::table));
  page_.clear();
  lines_ = 0;
}

}  // namespace tessera::query
