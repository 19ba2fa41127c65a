#include "stores/clickhouse/reader.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <tessera/context.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/base/url.hpp"
#include "stores/clickhouse/line_reader.hpp"
#include "stores/clickhouse/row_binary.hpp"
#include "stores/common/sample_builder.hpp"

namespace tessera::stores {
namespace {

using clickhouse::Server;
using clickhouse::sql_text;
using clickhouse::StoredColumn;
using clickhouse::StoredSchema;
using clickhouse::Values;

constexpr Nanos default_timeout = 5min;
/// Small, since the caller may want only a few.
constexpr size_t first_page_samples = 1024;
/// For a list of names, beside the columns, within the server's default max_query_size.
constexpr size_t most_list_bytes = 32 << 10;

/// The catalogue, without the tables and columns that are dropped or not made yet.
class Contents {
 public:
  explicit Contents(Server& server)
      : server_(&server), survey_(clickhouse::survey(server)), catalogue_(survey_.changes) {
    if (survey_.has_catalogue()) return;
    fail(
        "{} has no database '{}' from Tessera's clickhouse store; name another with ?database=NAME",
        server.url(), server.database());
  }

  bool has_replicas() const { return survey_.tables.contains(clickhouse::replicas_table); }
  bool is_outdated() const { return clickhouse::is_outdated(survey_, *server_); }

  std::optional<StoredSchema> find(const std::string& name) const {
    const auto found = catalogue_.schemas().find(name);
    if (found == catalogue_.schemas().end() || !has_table(found->second.table, false))
      return std::nullopt;
    StoredSchema schema = found->second;
    if (schema.row_name.empty() || !has_table(schema.rows_table(), true)) schema.row_name.clear();
    return schema;
  }

  std::vector<StoredSchema> schemas() const {
    std::vector<StoredSchema> found;
    for (const auto& [name, listed] : catalogue_.schemas()) {
      if (auto schema = find(name)) found.push_back(std::move(*schema));
    }
    return found;
  }

  std::vector<StoredColumn> columns(const std::string& table) const {
    std::vector<StoredColumn> columns = catalogue_.columns(table);
    std::erase_if(columns, [&](const StoredColumn& column) {
      return !survey_.has_column(*server_, table, clickhouse::sql_column(column));
    });
    return columns;
  }

  bool overflows(const std::string& table) const {
    return clickhouse::has_overflow(survey_, *server_, table);
  }

  /// With those in its overflow.
  std::vector<Metric> metrics(const std::string& table) const {
    std::vector<StoredColumn> all = columns(table);
    if (overflows(table)) {
      for (const OverflowMetric& metric : list_overflow(*server_, table))
        append_columns(all, metric);
    }
    return metrics_in(std::move(all));
  }

 private:
  bool has_table(const std::string& table, bool of_rows) const {
    const auto fixed = clickhouse::fixed_columns(of_rows);
    return std::all_of(fixed.begin(), fixed.end(), [&](const clickhouse::SqlColumn& column) {
      return survey_.has_column(*server_, table, column);
    });
  }

  Server* server_;
  clickhouse::Survey survey_;
  clickhouse::Catalogue catalogue_;
};

/// Each set that has lines which meet the condition.
std::vector<Sighting> sightings(Server& server, const std::string& table,
                                const std::string& condition) {
  const std::string answer =
      server.select(fmt::format("SELECT producer, set_name, min(time_ns), max(time_ns) FROM {}{} "
                                "GROUP BY producer, set_name ORDER BY producer, set_name",
                                server.table(table), where_sql(condition)));
  std::vector<Sighting> found;
  for (Values values(answer); !values.empty();) {
    found.push_back({values.string(), values.string(), Nanos(values.number<int64_t>()),
                     Nanos(values.number<int64_t>())});
  }
  return found;
}

/// A condition that all of the names meet, and few others.
std::string among_sql(const char* column, const std::set<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ",") + sql_text(name);
  if (list.size() <= most_list_bytes) return fmt::format(" AND {} IN ({})", column, list);
  return fmt::format(" AND {0} >= {1} AND {0} <= {2}", column, sql_text(*names.begin()),
                     sql_text(*names.rbegin()));
}

/// One pass over a schema.
class Scan {
 public:
  Scan(Server& server, const Selection& selection, const Visitor& visitor)
      : server_(server),
        selection_(selection),
        visitor_(visitor),
        contents_(server),
        builder_(selection) {
    server_.on_wait = [this] { report_progress(); };
  }
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  ~Scan() { server_.on_wait = nullptr; }

  /// Returns how many samples it left out, since they lack rows.
  uint64_t run() {
    if (!contents_.find(selection_.schema)) return 0;
    follow_catalogue();
    if (!find_period()) return 0;
    Pager::Position position{.rest = period_, .limit = first_page_samples};
    while (position.rest.since < position.rest.until) {
      Pager pager(server_, request(false), position);
      const std::vector<Pager::Line>& page = pager.next_page();
      // A store may have added a column, and samples with values in it, since the last page.
      if (contents_.is_outdated()) {
        contents_ = Contents(server_);
        if (follow_catalogue()) continue;
      }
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
    const bool has_changed = builder_.follow(own_.columns(), schema_.row_name, rows_.columns());
    return has_changed || request(false).columns.size() != asked_before;
  }

  bool wants(std::string_view producer, std::string_view set) const {
    return (!selection_.nodes || selection_.nodes->contains(producer)) &&
           (selection_.sets.empty() || matches_any(selection_.sets, std::string(set)));
  }

  /// Narrows the period to what is stored now, and turns host lists and patterns into the names
  /// that they match, which the server can find in its index.
  bool find_period() {
    const std::string in_period = period_sql(selection_.period);
    Nanos first = Nanos::max();
    Nanos last = Nanos::min();
    if (selection_.nodes || !selection_.sets.empty()) {
      std::set<std::string> producers;
      std::set<std::string> sets;
      for (const Sighting& seen : sightings(server_, schema_.table, in_period)) {
        if (!wants(seen.producer, seen.set)) continue;
        producers.insert(seen.producer);
        sets.insert(seen.set);
        first = std::min(first, seen.first);
        last = std::max(last, seen.last);
      }
      if (selection_.nodes) condition_ += among_sql("producer", producers);
      if (!selection_.sets.empty()) condition_ += among_sql("set_name", sets);
    } else if (const auto range = time_range(server_, schema_.table, in_period)) {
      std::tie(first, last) = *range;
    }
    period_ = {first, std::min(last, Nanos::max() - 1ns) + 1ns};
    return period_.since < period_.until;
  }

  Pager::Request request(bool of_rows) {
    Pager::Request request{.table = of_rows ? schema_.rows_table() : schema_.table,
                           .of_rows = of_rows,
                           .condition = condition_,
                           .newest_first = selection_.newest_first};
    if (of_rows) {
      request.columns.push_back({"row_label", "String"});
    } else {
      request.columns = clickhouse::fixed_columns(false);
      request.columns.erase(request.columns.begin(), request.columns.begin() + key_columns);
    }
    (of_rows ? rows_ : own_).add_to(request);
    return request;
  }

  /// Returns whether the visitor wants more.
  bool give(const std::vector<Pager::Line>& page) {
    // A store writes rows before their sample, so these are asked for after the page has come.
    const auto [first, last] = std::minmax(page.front().key.time_ns, page.back().key.time_ns);
    Pager rows(server_, request(true), {.rest = {Nanos(first), Nanos(last + 1)}});
    rows_ahead_ = {};
    for (const Pager::Line& line : page) {
      advance_progress(Nanos(line.key.time_ns));
      std::optional<Sample> sample = assemble(line, rows);
      if (sample && !visitor_.take(*sample)) return false;
    }
    return true;
  }

  std::optional<Sample> assemble(const Pager::Line& line, Pager& rows) {
    const Pager::Key& key = line.key;
    if (!wants(key.producer, key.set)) return std::nullopt;
    Values values(line.values);
    FixedValues fixed{{std::string(key.producer)}, key.set, key.epoch, key.seq, Nanos(key.time_ns)};
    if (values.present()) fixed.job_id = values.text();
    if (values.present()) fixed.producer.component_id = values.number();
    if (values.present()) fixed.app_id = values.number();
    const uint64_t row_count = values.number();
    if (visitor_.wants &&
        !visitor_.wants({key.producer, key.set, fixed.time, fixed.job_id, key.epoch, key.seq})) {
      return std::nullopt;
    }

    std::vector<std::string> lines;
    if (rows_.may_have_values() && row_count > 0) {
      lines = take_rows(key, rows);
      if (lines.size() != row_count) {
        ++incomplete_;
        return std::nullopt;
      }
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

  /// The values of a sample's rows, in their original order.
  std::vector<std::string> take_rows(const Pager::Key& key, Pager& rows) {
    std::vector<std::string> lines;
    while (true) {
      if (rows_ahead_.empty()) rows_ahead_ = rows.next_page();
      if (rows_ahead_.empty()) break;
      const Pager::Line& row = rows_ahead_.front();
      if (selection_.newest_first ? row.key < key : row.key > key) break;
      if (row.key == key) lines.emplace_back(row.values);
      rows_ahead_ = rows_ahead_.subspan(1);
    }
    if (selection_.newest_first) std::reverse(lines.begin(), lines.end());
    return lines;
  }

  void advance_progress(Nanos time) {
    if (++visited_ % 256 != 0) return;
    const double whole = to_seconds(period_.until) - to_seconds(period_.since);
    const Nanos start = selection_.newest_first ? period_.until : period_.since;
    share_ = std::abs(to_seconds(time) - to_seconds(start)) / std::max(whole, 1e-9);
    report_progress();
  }

  void report_progress() const {
    if (visitor_.progress) visitor_.progress(share_);
  }

  /// The first of the fixed columns, which a pager reads by itself.
  static constexpr int key_columns = 5;

  Server& server_;
  const Selection& selection_;
  const Visitor& visitor_;
  Contents contents_;
  SampleBuilder builder_;
  StoredSchema schema_;
  LineReader own_;
  LineReader rows_;
  Period period_;
  std::string condition_;
  std::span<const Pager::Line> rows_ahead_;
  uint64_t visited_ = 0;
  uint64_t incomplete_ = 0;
  double share_ = 0;
};

class ClickHouseReader final : public Reader {
 public:
  ClickHouseReader(std::string url, const clickhouse::Access& access,
                   const ReaderSettings& settings)
      : server_(std::move(url), access), note_(settings.note) {}

  std::vector<SchemaSummary> schemas() override {
    const Contents contents(server_);
    std::vector<SchemaSummary> summaries;
    for (const StoredSchema& schema : contents.schemas()) {
      SchemaSummary summary{schema.name, contents.metrics(schema.table), schema.row_name,
                            contents.metrics(schema.rows_table())};
      if (const auto range = time_range(server_, schema.table, "")) {
        std::tie(summary.first, summary.last) = *range;
      }
      summaries.push_back(std::move(summary));
    }
    return summaries;
  }

  void read(const Selection& selection, const Visitor& visitor) override {
    check_replicas();
    if (const uint64_t incomplete = Scan(server_, selection, visitor).run(); incomplete > 0) {
      note_(fmt::format(
          "{} samples of '{}' were left out, since some of their rows have been deleted{}",
          incomplete, selection.schema,
          has_replicas_ == true ? ", or have not reached all replicas" : ""));
    }
  }

  std::vector<Sighting> find_row(const std::string& name, const std::string& label,
                                 Period period) override {
    const std::optional<StoredSchema> schema = Contents(server_).find(name);
    if (!schema || schema->row_name.empty()) return {};
    const std::string in_period = period_sql(period);
    return sightings(
        server_, schema->rows_table(),
        "row_label = " + sql_text(label) + (in_period.empty() ? "" : " AND " + in_period));
  }

 private:
  /// Once, before the first samples are read.
  void check_replicas() {
    if (has_replicas_) return;
    has_replicas_ = Contents(server_).has_replicas();
    if (!*has_replicas_) return;
    server_.prefer_fresh_replicas();
    const std::string answer = server_.select(fmt::format(
        "SELECT DISTINCT replica_name FROM {} WHERE database = {} AND absolute_delay > {}",
        server_.table(clickhouse::replicas_table), sql_text(server_.database()),
        clickhouse::usual_delay_seconds));
    for (Values values(answer); !values.empty();) {
      note_(fmt::format("replica '{}' lacks rows that another has, so samples may be missing",
                        values.text()));
    }
  }

  Server server_;
  std::optional<bool> has_replicas_;
  std::function<void(const std::string&)> note_;
};

[[noreturn]] void refuse_credentials() {
  fail<UsageError>("a URL must not hold a user or a password: put them in the file that {} names",
                   credentials_variable);
}

/// No error repeats what was typed, which may be a misplaced password.
void read_parameter(const QueryParameter& parameter, clickhouse::Access& access) {
  const auto& [key, value] = parameter;
  if (key == "user" || key == "password") refuse_credentials();
  if (value.empty() || (key != "database" && key != "ca_file" && key != "timeout")) {
    throw UsageError("a URL's parameters are database=NAME, ca_file=PATH and timeout=DURATION");
  }
  if (key == "database") access.database = value;
  if (key == "ca_file") access.ca_file = value;
  if (key == "timeout") access.timeout = parse_duration(value);
  if (access.timeout < 1ms) throw UsageError("a URL's timeout must be at least 1ms");
}

}  // namespace

std::unique_ptr<Reader> open_clickhouse(const ReaderSettings& settings) {
  const std::string& url = settings.location;
  clickhouse::Access access{.timeout = default_timeout};
  if (url.find('@') != std::string::npos) refuse_credentials();
  const size_t question = url.find('?');
  if (question != std::string::npos) {
    for (const auto& parameter : parse_query_string(url.substr(question + 1), PlusSign::literal)) {
      read_parameter(parameter, access);
    }
  }
  std::string address;
  try {
    address = clickhouse::server_url(url.substr(0, question));
    if (!settings.credentials_file.empty())
      access.credentials = clickhouse::read_credentials(settings.credentials_file);
  } catch (const BadOption& cause) {
    throw UsageError(cause.what());
  }
  try {
    return std::make_unique<ClickHouseReader>(address, access, settings);
  } catch (const clickhouse::Refusal& cause) {
    if (!access.credentials.user.empty()) throw;
    fail("{} (no credentials were sent, since {} is not set)", cause.what(), credentials_variable);
  }
}

}  // namespace tessera::stores
