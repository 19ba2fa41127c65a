#include "stores/clickhouse/scan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/format.hpp"
#include "core/base/text.hpp"
#include "stores/clickhouse/line_reader.hpp"
#include "stores/clickhouse/row_sums.hpp"

namespace tessera::stores {
namespace {

using clickhouse::Server;
using clickhouse::Values;

/// Small, since the caller may want only a few.
constexpr size_t first_page_samples = 1024;

/// One pass over a schema.
class Scan {
 public:
  Scan(Contents& contents, const std::string& table, const Selection& selection,
       const Visitor& visitor)
      : server_(contents.server()),
        selection_(selection),
        visitor_(visitor),
        contents_(contents),
        scope_(server_, table, selection),
        builder_(selection) {}

  /// Returns how many samples it left out, since they lack rows.
  uint64_t run() {
    follow_catalogue();
    Pager::Position position{.rest = scope_.period, .limit = first_page_samples};
    while (position.rest.since < position.rest.until) {
      Pager pager(server_, request(false), position);
      const std::vector<Pager::Line>& page = pager.next_page();
      // A store may have added a column, and samples with values in it, since the last page.
      const uint64_t updates = contents_.update();
      if (std::exchange(followed_, updates) != updates && follow_catalogue()) continue;
      if (page.empty() || !give(page)) break;
      position = pager.position();
    }
    return incomplete_;
  }

 private:
  /// Returns whether other columns must be asked for.
  bool follow_catalogue() {
    const std::optional<StoredSchema> schema = contents_.find(selection_.schema);
    if (!schema) fail("schema '{}' was removed while it was read", selection_.schema);
    schema_ = *schema;
    const size_t asked_before = request(false).columns.size();
    for (const bool of_rows : {false, true}) {
      const std::string table = of_rows ? schema_.rows_table() : schema_.table;
      LineReader& reader = of_rows ? rows_ : own_;
      reader = LineReader(contents_.columns(table), selection_.metrics);
      if (contents_.overflows(table)) reader.add_overflow(server_, table);
    }
    summed_ = {server_.table(schema_.rows_table()), true, {}};
    if (selection_.row_sum && selection_.rows.empty() && !selection_.newest_first &&
        !contents_.overflows(schema_.rows_table())) {
      summed_.columns = RowSums::columns_for(*selection_.row_sum, rows_.columns());
    }
    if (!summed_.columns.empty()) rows_ = LineReader(summed_.columns, selection_.metrics);
    const bool has_changed = builder_.follow(own_.columns(), schema_.row_name, rows_.columns());
    return has_changed || request(false).columns.size() != asked_before;
  }

  Pager::Request request(bool of_rows) {
    Pager::Request request{.table = of_rows ? schema_.rows_table() : schema_.table,
                           .of_rows = of_rows,
                           .condition = scope_.condition,
                           .newest_first = selection_.newest_first};
    if (of_rows) {
      request.columns.push_back({"row_label", "String"});
    } else {
      request.columns = head_columns();
    }
    (of_rows ? rows_ : own_).add_to(request);
    return request;
  }

  /// The lines of a sample's rows. Nothing if it has lost some.
  using RowLines = std::optional<std::vector<std::string>>;

  /// Returns whether the visitor wants more. A store writes rows before their sample, so they are
  /// asked for after the page has come.
  bool give(const std::vector<Pager::Line>& page) {
    const auto [first, last] = std::minmax(page.front().key.time_ns, page.back().key.time_ns);
    const Period period{Nanos(first), Nanos(last + 1)};
    Pager::Request of_rows = request(true);
    const std::string choice = choose_rows(page, period);
    of_rows.condition += choice;
    skips_rows_ = !choice.empty();
    Pager rows(server_, std::move(of_rows), {.rest = period});
    rows_ahead_ = {};
    std::vector<std::optional<std::string>> sums;
    if (!summed_.columns.empty())
      sums = sums_.lines_of(server_, *selection_.row_sum, summed_, heads_of(page));

    for (size_t i = 0; i < page.size(); ++i) {
      advance_progress(Nanos(page[i].key.time_ns));
      std::optional<Sample> sample = assemble(page[i], [&](uint64_t count) -> RowLines {
        if (sums.empty()) return take_rows(page[i].key, count, rows);
        return sums[i] ? RowLines({*sums[i]}) : std::nullopt;
      });
      if (sample && !visitor_.take(*sample)) return false;
    }
    return true;
  }

  static std::vector<RowSums::Head> heads_of(const std::vector<Pager::Line>& page) {
    std::vector<RowSums::Head> heads;
    heads.reserve(page.size());
    for (const Pager::Line& line : page) {
      Values values(line.values);
      heads.push_back({line.key, take_fixed(line.key, values).second});
    }
    return heads;
  }

  /// The condition for the selected rows, and for each sample's first and last, which show that it
  /// is whole. Empty for all rows.
  std::string choose_rows(const std::vector<Pager::Line>& page, Period period) {
    if (selection_.rows.empty() || !rows_.may_have_values()) return "";
    const std::string answer = server_.select(
        fmt::format("SELECT DISTINCT row_label FROM {} WHERE {}{}",
                    server_.table(schema_.rows_table()), period_sql(period), scope_.condition));
    std::set<std::string> labels = {""};  // since an IN needs one
    for (Values values(answer); !values.empty();) {
      std::string label = values.string();
      if (matches_any(selection_.rows, label)) labels.insert(std::move(label));
    }
    std::set<uint64_t> counts;
    for (const RowSums::Head& head : heads_of(page)) counts.insert(head.row_count);
    const std::optional<std::string> list = list_sql(labels);
    constexpr size_t most_counts = 1000;
    if (!list || counts.size() > most_counts) return "";
    std::string ends = "1";
    for (const uint64_t count : counts) ends += "," + std::to_string(count);
    return fmt::format(" AND (row_label IN ({}) OR row_index + 1 IN ({}))", *list, ends);
  }

  std::optional<Sample> assemble(const Pager::Line& line,
                                 const std::function<RowLines(uint64_t count)>& get_rows) {
    const Pager::Key& key = line.key;
    if (!scope_.wants(key.producer, key.set)) return std::nullopt;
    Values values(line.values);
    auto [fixed, row_count] = take_fixed(key, values);
    if (visitor_.wants &&
        !visitor_.wants({key.producer, key.set, fixed.time, fixed.job_id, key.epoch, key.seq})) {
      return std::nullopt;
    }

    std::vector<std::string> lines;
    if (rows_.may_have_values() && row_count > 0) {
      RowLines found = get_rows(row_count);
      if (!found) {
        ++incomplete_;
        return std::nullopt;
      }
      lines = std::move(*found);
    }
    follow_overflow(values.rest(), lines);
    if (!builder_.has_rows()) lines.clear();

    builder_.begin_sample();
    std::vector<std::string> labels;
    for (const std::string& bytes : lines) {
      Values row(bytes);
      std::string label = row.string();
      if (!selection_.rows.empty() && !matches_any(selection_.rows, label)) continue;
      labels.push_back(std::move(label));
      rows_.add_line(builder_.rows(), row);
    }
    if (labels.empty() && !selection_.rows.empty()) return std::nullopt;
    own_.add_line(builder_.own(), values);
    return builder_.build(std::move(fixed), labels);
  }

  /// Gives the builder the metrics that only this sample has.
  void follow_overflow(std::string_view own, const std::vector<std::string>& rows) {
    Values first_row(rows.empty() ? std::string_view() : rows.front());
    if (!rows.empty()) first_row.text();
    const bool own_changed = own_.follow(own);
    if (rows_.follow(first_row.rest()) || own_changed) {
      builder_.follow(own_.columns(), schema_.row_name, rows_.columns());
    }
  }

  /// In their original order.
  RowLines take_rows(const Pager::Key& key, uint64_t count, Pager& rows) {
    std::vector<std::string> lines;
    bool has_first = false;
    bool has_last = false;
    while (true) {
      if (rows_ahead_.empty()) rows_ahead_ = rows.next_page();
      if (rows_ahead_.empty()) break;
      const Pager::Line& row = rows_ahead_.front();
      if (selection_.newest_first ? row.key < key : row.key > key) break;
      if (row.key == key) {
        lines.emplace_back(row.values);
        has_first = has_first || row.row_index == 0;
        has_last = has_last || row.row_index + 1 == count;
      }
      rows_ahead_ = rows_ahead_.subspan(1);
    }
    if (skips_rows_ ? !has_first || !has_last : lines.size() != count) return std::nullopt;
    if (selection_.newest_first) std::reverse(lines.begin(), lines.end());
    return lines;
  }

  void advance_progress(Nanos time) {
    if (++visited_ % 256 != 0 || !visitor_.progress) return;
    const Period period = scope_.period;
    const double whole = to_seconds(period.until) - to_seconds(period.since);
    const Nanos start = selection_.newest_first ? period.until : period.since;
    visitor_.progress(std::abs(to_seconds(time) - to_seconds(start)) / std::max(whole, 1e-9));
  }

  Server& server_;
  const Selection& selection_;
  const Visitor& visitor_;
  Contents& contents_;
  Scope scope_;
  SampleBuilder builder_;
  StoredSchema schema_;
  LineReader own_;
  LineReader rows_;
  RunLines summed_;  ///< Without columns, unless the server adds up the rows.
  RowSums sums_;
  bool skips_rows_ = false;
  std::span<const Pager::Line> rows_ahead_;
  uint64_t followed_ = 0;  ///< Of the updates of the contents.
  uint64_t visited_ = 0;
  uint64_t incomplete_ = 0;
};

}  // namespace

uint64_t scan(Contents& contents, const Selection& selection, const Visitor& visitor) {
  const std::optional<StoredSchema> schema = contents.find(selection.schema);
  return schema ? Scan(contents, schema->table, selection, visitor).run() : 0;
}

std::vector<clickhouse::SqlColumn> head_columns() {
  constexpr int key_columns = 5;
  const std::vector<clickhouse::SqlColumn> columns = clickhouse::fixed_columns(false);
  return {columns.begin() + key_columns, columns.end()};
}

std::pair<FixedValues, uint64_t> take_fixed(const Pager::Key& key, Values& values) {
  FixedValues fixed{{std::string(key.producer)}, key.set, key.epoch, key.seq, Nanos(key.time_ns)};
  if (values.present()) fixed.job_id = values.text();
  if (values.present()) fixed.producer.component_id = values.number();
  if (values.present()) fixed.app_id = values.number();
  return {std::move(fixed), values.number()};
}

}  // namespace tessera::stores
