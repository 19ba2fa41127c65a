#include "apps/cli/sample_printer.hpp"

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::cli {

void SamplePrinter::print(const Sample& sample, std::optional<bool> stale) {
  out_.clear();
  if (sample.set->schema != schema_) {
    schema_ = sample.set->schema;
    fields_ = fields_of(schema_->metrics);
    row_fields_ = fields_of(schema_->row_metrics);
    if (format_ == Format::json) json_.emplace(*schema_);
    if (format_ == Format::csv) {
      std::string header = csv_.emplace(*schema_).header();
      if (header != csv_header_) out_ = csv_header_ = std::move(header);
    }
  }
  if (format_ == Format::json) append_json(sample, stale);
  if (format_ == Format::csv) csv_->append(out_, sample.view());
  if (format_ == Format::table) append_table(sample, stale.value_or(false));
  cli::print(out_);
}

void SamplePrinter::append_json(const Sample& sample, std::optional<bool> stale) {
  std::string more;
  if (stale) Entry::boolean(*stale).append_json(more = R"(,"stale":)");
  json_->append(out_, sample.view(), more);
  out_ += '\n';
}

void SamplePrinter::append_table(const Sample& sample, bool stale) {
  const SetInfo& set = *sample.set;
  out_ += printable(fmt::format(
      "{}/{}  seq {}  {}{}{}", set.producer.name, set.name, sample.seq, format_time(sample.time),
      sample.job_id.empty() ? "" : "  job " + sample.job_id, stale ? "  STALE" : ""));
  out_ += '\n';

  Table values({"metric", "value", "unit"});
  for (const Field& field : fields_) {
    values.add({field.name, Entry::of(sample.cells(), field), field.metric->unit});
  }
  if (!values.empty()) out_ += values.render(Format::table, "  ") + '\n';

  std::vector<std::string> columns = {schema_->row_name};
  for (const Field& field : row_fields_) columns.push_back(field.name);
  Table rows(std::move(columns));
  for (size_t row = 0; row < set.row_count(); ++row) {
    std::vector<Entry> entries = {set.labels->names[row]};
    for (const Field& field : row_fields_) {
      entries.push_back(Entry::of(sample.cells(), field, set.first_cell_of_row(row)));
    }
    rows.add(std::move(entries));
  }
  if (!rows.empty()) out_ += rows.render(Format::table, "  ") + '\n';
}

}  // namespace tessera::cli
