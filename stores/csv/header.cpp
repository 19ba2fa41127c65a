#include "stores/csv/header.hpp"

#include <algorithm>
#include <cstring>

#include <tessera/csv.hpp>
#include <tessera/utf8.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/model/limits.hpp"
#include "stores/csv/ldms_format.hpp"

namespace tessera::stores::csv {
namespace {

using namespace ldms_format;
using Names = std::vector<std::string>;

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view userdata_suffix = ".userdata";
constexpr std::string_view value_suffix = ".value";

bool has(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool is_ldms(const Names& names) {
  return has(names, microseconds_column) &&
         (has(names, seconds_column) || has(names, milliseconds_column));
}

/// LDMS's header begins with a '#', which stands outside any quotes.
std::string_view bare_name(std::string_view field) {
  field = without_byte_order_mark(field);
  field = trimmed(field.substr(field.starts_with('#') ? 1 : 0));
  if (field.starts_with('"')) field.remove_prefix(1);
  if (field.ends_with('"')) field.remove_suffix(1);
  return field;
}

/// The field, and the place in it, at which LDMS's header begins after other text.
std::pair<size_t, size_t> header_start(const Record& record) {
  for (size_t i = 0; i + 1 < record.size(); ++i) {
    const size_t mark = record[i].rfind('#');
    if (mark != npos && trimmed(record[i + 1]) == microseconds_column) return {i, mark};
  }
  return {0, 0};
}

/// Hands out each field once.
class Fields {
 public:
  explicit Fields(Names names) : names_(std::move(names)), is_taken_(names_.size()) {}

  size_t take(std::initializer_list<std::string_view> choices) {
    for (const std::string_view choice : choices) {
      const size_t field = std::ranges::find(names_, choice) - names_.begin();
      if (field == names_.size() || is_taken_[field]) continue;
      is_taken_[field] = true;
      return field;
    }
    return Header::absent;
  }

  std::vector<Column> rest() const {
    std::vector<Column> columns;
    for (size_t field = 0; field < names_.size(); ++field) {
      if (names_[field].empty()) fail<FormatError>("column {} has no name", field + 1);
      if (!is_taken_[field]) columns.push_back({names_[field], field});
    }
    return columns;
  }

 private:
  Names names_;
  std::vector<bool> is_taken_;
};

/// Only the order of the columns tells a set's own values from a row's, so it must be the writer's.
void read_tessera(Header& header, Names names, const Record& record) {
  for (std::string& name : names) name.erase(0, name.starts_with('\'') ? 1 : 0);
  Fields fields(std::move(names));
  size_t* places[] = {&header.producer, &header.set,    &header.epoch,        &header.seq,
                      &header.time,     &header.job_id, &header.component_id, &header.app_id};
  for (size_t i = 0; i < std::size(places); ++i) {
    const std::string& name = identity_columns().at(i);
    *places[i] = fields.take({name});
    if (*places[i] == i && (i == 0 || record[i] == name)) continue;
    fail<FormatError>("column {} is '{}', where '{}' is due", i + 1, record[i].substr(0, 40), name);
  }
  header.row = fields.take({"row_label"});
  header.columns = fields.rest();
}

/// With LDMS's option userdata, each NAME.value has a NAME.userdata before it, which is no metric.
std::vector<bool> find_userdata(Names& names) {
  std::vector<bool> is_userdata(names.size());
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    if (!names[i].ends_with(userdata_suffix)) continue;
    std::string name = names[i].substr(0, names[i].size() - userdata_suffix.size());
    is_userdata[i] = names[i + 1] == name + std::string(value_suffix);
    if (is_userdata[i]) names[i + 1] = std::move(name);
  }
  return is_userdata;
}

/// L_entry_idx is followed by L_MEMBER for each member, or by L if the entries are plain values.
void find_numbered_list(Header& header) {
  std::vector<Column>& columns = header.columns;
  auto column = std::ranges::find_if(
      columns, [](const Column& candidate) { return candidate.name.ends_with(entry_suffix); });
  if (column == columns.end()) return;
  header.row = column->field;
  header.list = column->name.substr(0, column->name.size() - strlen(entry_suffix));
  for (column = columns.erase(column); column != columns.end(); ++column) {
    std::string& name = column->name;
    if (!name.starts_with(header.list)) break;
    const std::string rest = name.substr(header.list.size());
    const bool is_plain = rest.find_first_not_of("0123456789") == npos;
    if (!is_plain && (rest.size() < 2 || rest[0] != '_')) break;
    name = is_plain ? "value" + rest : rest.substr(1);
    column->is_in_list = true;
  }
}

/// The decomposition as_is names a list's members L.MEMBER. Other metrics have dots too, so only
/// the usual names of lists count.
void find_decomposed_list(Header& header) {
  for (Column& column : header.columns) {
    const size_t dot = column.name.find('.');
    const std::string list = column.name.substr(0, dot);
    if (dot == npos || !list.ends_with(list_suffix)) continue;
    if (header.list.empty()) header.list = list;
    column.is_in_list = list == header.list;
    if (column.is_in_list) column.name.erase(0, dot + 1);
  }
}

struct Kind {
  Type type;
  size_t elements;  ///< 0 unless it is an array of numbers.
};

/// Nothing for what has no column of its own, such as a list or a record type.
std::optional<Kind> parse_kind(std::string_view word) {
  if (word == "timestamp") return Kind{Type::f64, 0};
  const std::string_view base = take_until(word, '[');
  if (base == "char") return Kind{Type::text, 0};
  take_until(word, ']');
  for (uint8_t code = 0; code <= static_cast<uint8_t>(Type::f32); ++code) {
    if (base == kind_of({.type = Type{code}})) return Kind{Type{code}, to_number(word).value_or(0)};
  }
  return std::nullopt;
}

/// A KIND file says nothing of a list's members. `fields` are all the others.
void apply_kinds(Header& header, const Record& line, const std::vector<size_t>& fields) {
  const size_t title_end = line[0].rfind('!');
  if (!line[0].starts_with("#!ldms") || line.fault != Record::Fault::none) return;
  const bool has_userdata = line[0].find("-udata") != npos;
  std::vector<Kind> kinds;
  for (size_t i = 0; i < line.size(); ++i) {
    if (const auto kind = parse_kind(line[i].substr(i == 0 ? title_end + 1 : 0))) {
      kinds.push_back(*kind);
    } else if (has_userdata && !kinds.empty()) {
      kinds.pop_back();
    }
  }
  std::vector<Kind> expanded;
  for (size_t i = 0; i < kinds.size() && expanded.size() <= fields.size(); ++i) {
    const size_t elements = std::clamp<size_t>(kinds[i].elements, 1, fields.size());
    // Each element has its user data, of which only the first is listed.
    expanded.insert(expanded.end(), has_userdata ? 2 * elements - 1 : elements, {kinds[i].type, 0});
  }
  if (expanded.size() == fields.size()) kinds = std::move(expanded);
  if (kinds.size() != fields.size()) return;
  for (Column& column : header.columns) {
    const auto found = std::ranges::lower_bound(fields, column.field);
    if (found == fields.end() || *found != column.field) continue;
    column.type = kinds[found - fields.begin()].type;
    column.is_packed = kinds[found - fields.begin()].elements > 0;
  }
}

std::vector<size_t> fields_outside_list(const Header& header,
                                        const std::vector<bool>& is_userdata) {
  std::vector<bool> is_in_list(header.field_count + 1);
  if (header.row != Header::absent) {
    is_in_list[header.row] = true;
    for (const Column& column : header.columns) is_in_list[column.field] = column.is_in_list;
  }
  std::vector<size_t> fields;
  for (size_t field = 0; field < header.field_count; ++field) {
    if (!is_in_list[is_userdata[field] ? field + 1 : field]) fields.push_back(field);
  }
  return fields;
}

void read_ldms(Header& header, Names names, const Record& kinds) {
  const std::vector<bool> is_userdata = find_userdata(names);
  header.has_milliseconds = !has(names, seconds_column);
  Fields fields(std::move(names));
  header.time = fields.take({seconds_column, milliseconds_column});
  header.microseconds = fields.take({microseconds_column});
  header.producer = fields.take({producer_column});
  header.dialect = header.producer != Header::absent ? Dialect::ldms : Dialect::decomposed;
  header.component_id = fields.take({id_columns[0]});
  header.job_id = fields.take({id_columns[1]});
  header.app_id = fields.take({id_columns[2]});
  if (header.dialect == Dialect::decomposed) {
    header.set = fields.take({"instance", "M_instance", "inst"});
    header.producer = fields.take({"producer", "M_producer", "prdcr"});
    if (header.producer == Header::absent) header.producer = header.component_id;
    if (header.producer == Header::absent) {
      throw FormatError("the header has no column ProducerName, producer or component_id");
    }
  }
  header.columns = fields.rest();
  std::erase_if(header.columns, [&](const Column& column) { return is_userdata[column.field]; });
  header.dialect == Dialect::ldms ? find_numbered_list(header) : find_decomposed_list(header);
  apply_kinds(header, kinds, fields_outside_list(header, is_userdata));

  // By these, LDMS's stock samplers say which mount, target, GPU or port a set stands for.
  static const Names keys = {"llite", "mdc", "mdt", "ost", "gpu_id", "remote", "ca_name", "port"};
  for (const Column& column : header.columns) {
    if (header.dialect == Dialect::ldms && !column.is_in_list && has(keys, column.name)) {
      header.set_keys.push_back(column.field);
    }
  }
}

}  // namespace

const Names& identity_columns() {
  static const Names names = split(CsvLayout(Schema()).header(), ',');
  return names;
}

bool has_line_before_header(const Record& record) {
  return header_start(record) != std::pair<size_t, size_t>(0, 0);
}

Names header_names(const Record& record) {
  const auto [first, mark] = header_start(record);
  Names names = {std::string(bare_name(record[first].substr(mark)))};
  // A decomposition that begins with a metric has a comma too many in its header.
  if (record[first] == "#") names.clear();
  for (size_t i = first + 1; i < record.size(); ++i) names.emplace_back(trimmed(record[i]));
  return is_ldms(names) || (has(names, "time_ns") && has(names, "producer")) ? names : Names();
}

Header parse_header(const Record& record, const Record& kinds) {
  Names names = header_names(record);
  if (names.size() > limits::cells) {
    fail<FormatError>("the header is over the limit of {} columns", limits::cells);
  }
  Header header{.field_count = names.size(), .quotes_strings = record.is_quoted(record.size() - 1)};
  if (is_ldms(names)) {
    read_ldms(header, std::move(names), kinds);
  } else {
    read_tessera(header, std::move(names), record);
  }
  return header;
}

}  // namespace tessera::stores::csv
