#include "stores/common/column_decoder.hpp"

#include <algorithm>
#include <map>

namespace tessera::stores {
namespace {

/// Names that come and go can add up to more metrics than one sample may have.
constexpr size_t most_metrics_with_absent = 4096;
constexpr size_t left_out = SIZE_MAX;

}  // namespace

ColumnDecoder::ColumnDecoder(std::vector<stores::StoredColumn> columns)
    : columns_(std::move(columns)) {
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto [entry, is_new] = positions.try_emplace(columns_[i].metric.name, forms_.size());
    if (is_new) forms_.emplace_back();
    assign_form(forms_[entry->second], i);
  }
}

/// An element joins the newest array that it fits. Any other column begins a form.
void ColumnDecoder::assign_form(std::vector<Form>& forms, size_t index) const {
  const stores::StoredColumn& column = columns_[index];
  const auto fitting = std::find_if(forms.rbegin(), forms.rend(), [&](const Form& form) {
    return column.element && form.metric.is_array() && *column.element >= form.metric.length &&
           stores::can_share_column(form.metric, column.metric);
  });
  Form& form = fitting != forms.rend() ? *fitting : forms.emplace_back(Form{column.metric});
  form.columns.push_back(index);
  if (form.metric.type != column.metric.type) form.metric.type = widened(form.metric.type);
  if (column.element) form.metric.length = static_cast<uint32_t>(*column.element + 1);
}

std::span<ColumnDecoder::Value> ColumnDecoder::add_line() {
  const size_t start = lines_++ * columns_.size();
  values_.resize(std::max(values_.size(), start + columns_.size()));
  return std::span(values_).subspan(start, columns_.size());
}

ColumnDecoder::Choice ColumnDecoder::choose() const {
  const auto has_values = [&](const Form& form) {
    for (size_t line = 0; line < lines_; ++line) {
      for (const size_t column : form.columns) {
        if (value(line, column).present) return true;
      }
    }
    return false;
  };
  Choice choice;
  choice.reserve(forms_.size());
  const bool are_too_many = forms_.size() > most_metrics_with_absent;
  for (const std::vector<Form>& forms : forms_) {
    // The first always stays, since rows need a metric.
    if (are_too_many && !choice.empty() && std::ranges::none_of(forms, has_values)) {
      choice.push_back(left_out);
      continue;
    }
    const auto found = std::find_if(forms.begin() + 1, forms.end(), has_values);
    choice.push_back(found == forms.end() ? 0 : found - forms.begin());
  }
  return choice;
}

std::vector<Metric> ColumnDecoder::metrics(const Choice& choice) const {
  std::vector<Metric> chosen;
  chosen.reserve(forms_.size());
  for (size_t i = 0; i < forms_.size(); ++i) {
    if (choice[i] != left_out) chosen.push_back(forms_[i][choice[i]].metric);
  }
  return chosen;
}

void ColumnDecoder::put_lines(const Choice& choice, tessera_set& set, size_t cell) const {
  for (size_t line = 0; line < lines_; ++line) {
    for (size_t i = 0; i < forms_.size(); ++i) {
      if (choice[i] == left_out) continue;
      const Form& form = forms_[i][choice[i]];
      for (const size_t column : form.columns) {
        const Value& kept = value(line, column);
        if (!kept.present) continue;
        if (form.metric.type == Type::text) {
          for (size_t part = 0; part < form.metric.cells(); ++part) {
            tessera_put(&set, cell + part, 0);
          }
          kept.text.copy(reinterpret_cast<char*>(set.cells + cell), form.metric.length);
        } else {
          tessera_put(&set, cell + columns_[column].element.value_or(0), kept.bits);
        }
      }
      cell += form.metric.cells();
    }
  }
}

std::vector<Metric> metrics_in(std::vector<stores::StoredColumn> columns) {
  const ColumnDecoder decoder(std::move(columns));
  return decoder.metrics(decoder.first_forms());
}

}  // namespace tessera::stores
