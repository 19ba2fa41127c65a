#include "stores/clickhouse/line_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace tessera::stores {
namespace {

using clickhouse::Overflow;
using clickhouse::Values;
using stores::StoredColumn;

constexpr size_t most_listed = 200'000;
/// How many overflowing values --metric may add to the samples that lack them.
constexpr size_t most_common_columns = 256;
constexpr size_t usual_entry_bytes = 128;

}  // namespace

std::vector<OverflowMetric> list_overflow(clickhouse::Server& server, const std::string& table) {
  // No metric's column can have these names.
  const std::string answer = server.select(
      fmt::format("SELECT DISTINCT _name, _type FROM {} ARRAY JOIN _overflow_names AS "
                  "_name, _overflow_types AS _type LIMIT {}",
                  server.table(table), most_listed));
  std::vector<OverflowMetric> metrics;
  for (Values values(answer); !values.empty();) {
    std::string name = values.string();
    metrics.emplace_back(std::move(name), values.text());
  }
  std::sort(metrics.begin(), metrics.end());
  return metrics;
}

void append_columns(std::vector<StoredColumn>& columns, const OverflowMetric& metric) {
  StoredColumn column{"", clickhouse::overflow_metric(metric.first, metric.second)};
  if (!column.metric.is_array()) return columns.push_back(column);
  const uint32_t length = std::exchange(column.metric.length, 0);
  for (uint32_t element = 0; element < length; ++element) {
    columns.emplace_back(column).element = element;
  }
}

LineReader::LineReader(std::vector<StoredColumn> columns, const std::vector<std::string>& patterns)
    : patterns_(&patterns), columns_(std::move(columns)) {
  std::erase_if(columns_, [&](const StoredColumn& column) { return !selects(column.metric.name); });
  stored_count_ = common_count_ = columns_.size();
}

void LineReader::add_overflow(clickhouse::Server& server, const std::string& table) {
  has_overflow_ = true;
  overflow_bytes_ =
      usual_entry_bytes *
      server.number("SELECT toUInt64(max(length(_overflow_names))) FROM " + server.table(table));
  if (patterns_->empty()) return;
  // So that the output has the same columns for all samples.
  for (const OverflowMetric& metric : list_overflow(server, table)) {
    if (columns_.size() - stored_count_ >= most_common_columns) break;
    if (!selects(metric.first)) continue;
    common_.emplace(metric, columns_.size());
    append_columns(columns_, metric);
  }
  common_count_ = columns_.size();
}

void LineReader::add_to(Pager::Request& request) const {
  if (has_overflow_) {
    for (const clickhouse::SqlColumn& column : clickhouse::overflow_columns()) {
      request.columns.push_back(column);
    }
  }
  request.text_bytes += overflow_bytes_;
  for (size_t i = 0; i < stored_count_; ++i) {
    request.columns.push_back(clickhouse::sql_column(columns_[i]));
    request.text_bytes += columns_[i].metric.length;
  }
}

bool LineReader::follow(std::string_view line) {
  if (!has_overflow_) return false;
  Values values(line);
  const auto entries = line.empty() ? std::vector<Overflow::Entry>() : Overflow(values).entries;
  const auto is_same = [](const Overflow::Entry& entry, const OverflowMetric& metric) {
    return entry.name == metric.first && entry.type == metric.second;
  };
  if (std::equal(entries.begin(), entries.end(), current_.begin(), current_.end(), is_same)) {
    return false;
  }
  const bool had_own = columns_.size() > common_count_;
  columns_.resize(common_count_);
  current_.clear();
  first_columns_.clear();
  for (const Overflow::Entry& entry : entries) {
    const OverflowMetric& metric = current_.emplace_back(entry.name, entry.type);
    if (const auto common = common_.find(metric); common != common_.end()) {
      first_columns_.push_back(common->second);
    } else if (selects(metric.first)) {
      first_columns_.push_back(columns_.size());
      append_columns(columns_, metric);
    } else {
      first_columns_.push_back(SIZE_MAX);
    }
  }
  return had_own || columns_.size() > common_count_;
}

void LineReader::add_line(ColumnDecoder& decoder, Values values) const {
  const std::span<ColumnDecoder::Value> line = decoder.add_line();
  for (ColumnDecoder::Value& kept : line.subspan(stored_count_)) kept.present = false;
  const auto entries = has_overflow_ ? Overflow(values).entries : std::vector<Overflow::Entry>();
  if (entries.size() != current_.size()) fail("the rows of a sample differ in their metrics");
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::optional<std::string_view> value = entries[i].value;
    if (!value || first_columns_[i] == SIZE_MAX) continue;
    const size_t first = first_columns_[i];
    const Type type = columns_[first].metric.type;
    if (type == Type::text) {
      line[first] = {true, 0, std::string(*value)};
      continue;
    }
    std::string_view rest = *value;
    for (size_t at = first; at == first || (at < line.size() && columns_[at].element > 0); ++at) {
      const std::optional<uint64_t> bits = clickhouse::take_overflow_number(rest, type);
      line[at] = {bits.has_value(), bits.value_or(0)};
    }
  }
  for (size_t i = 0; i < stored_count_; ++i) {
    const bool is_text = columns_[i].metric.type == Type::text;
    line[i].present = values.present();
    if (line[i].present && is_text) line[i].text = values.text();
    if (line[i].present && !is_text) line[i].bits = values.number();
  }
}

bool LineReader::selects(const std::string& name) const {
  return patterns_->empty() || matches_any(*patterns_, name);
}

}  // namespace tessera::stores
