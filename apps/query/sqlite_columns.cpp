#include "apps/query/sqlite_columns.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace tessera::query {

ColumnDecoder::ColumnDecoder(std::vector<sqlite::StoredColumn> columns)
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
  const sqlite::StoredColumn& column = columns_[index];
  const auto fitting = std::find_if(forms.rbegin(), forms.rend(), [&](const Form& form) {
    return column.element && form.metric.is_array() && *column.element >= form.metric.length &&
           sqlite::can_share_column(form.metric, column.metric);
  });
  Form& form = fitting != forms.rend() ? *fitting : forms.emplace_back(Form{column.metric});
  form.columns.push_back(index);
  if (form.metric.type != column.metric.type) form.metric.type = widened(form.metric.type);
  if (column.element) form.metric.length = static_cast<uint32_t>(*column.element + 1);
}

std::string ColumnDecoder::select_list() const {
  std::string sql;
  for (const sqlite::StoredColumn& column : columns_) sql += ", " + sqlite::sql_name(column.name);
  return sql;
}

void ColumnDecoder::add_line(const sqlite::Statement& statement, int first_column) {
  const size_t start = lines_++ * columns_.size();
  values_.resize(std::max(values_.size(), start + columns_.size()));
  for (size_t i = 0; i < columns_.size(); ++i) {
    const int column = first_column + static_cast<int>(i);
    const Type type = widened(columns_[i].metric.type);
    Value& kept = values_[start + i];
    kept.present = !statement.is_null(column);
    if (!kept.present) continue;
    if (type == Type::text) {
      kept.text = statement.text(column);
    } else if (type == Type::f64) {
      kept.bits = std::bit_cast<uint64_t>(statement.real(column));
    } else {
      kept.bits = static_cast<uint64_t>(statement.integer(column));
    }
  }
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
  for (const std::vector<Form>& forms : forms_) {
    const auto found = std::find_if(forms.begin() + 1, forms.end(), has_values);
    choice.push_back(found == forms.end() ? 0 : found - forms.begin());
  }
  return choice;
}

std::vector<Metric> ColumnDecoder::metrics(const Choice& choice) const {
  std::vector<Metric> chosen;
  chosen.reserve(forms_.size());
  for (size_t i = 0; i < forms_.size(); ++i) chosen.push_back(forms_[i][choice[i]].metric);
  return chosen;
}

void ColumnDecoder::put_lines(const Choice& choice, tessera_set& set, size_t cell) const {
  for (size_t line = 0; line < lines_; ++line) {
    for (size_t i = 0; i < forms_.size(); ++i) {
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

}  // namespace tessera::query
