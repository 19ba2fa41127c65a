// The clickhouse store. It keeps no cursor: a sample that is sent again has the same key.
#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <utility>

#include <tessera/numbers.hpp>
#include <tessera/store.hpp>

#include "stores/clickhouse/cluster.hpp"
#include "stores/clickhouse/retention.hpp"
#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {
namespace {

using namespace std::chrono_literals;

constexpr size_t most_pending_bytes = 8 << 20;
/// By default a server refuses an insert into more than 100 partitions.
constexpr size_t most_pending_days = 50;
constexpr auto retention_every = 10min;

/// The INSERT that is being gathered for one table. All layouts of a schema share it, since each
/// INSERT costs the server a new part.
class Batch {
 public:
  Batch(const std::string& table, bool of_rows)
      // The server parses a little past the SQL, and an epoch cannot be mistaken for any.
      : head_(fmt::format("INSERT INTO {} (epoch, producer, set_name, seq, time_ns, job_id, {}",
                          table,
                          of_rows ? "row_label, row_index" : "component_id, app_id, row_count")) {}

  bool has_column(const std::string& name) const { return positions_.contains(name); }
  size_t column_count() const { return positions_.size(); }

  /// Adds the column if it is new, which needs an empty batch.
  size_t position_of(const std::string& name) {
    const auto [entry, is_new] = positions_.try_emplace(name, positions_.size());
    if (is_new) head_ += ", " + sql_name(name);
    return entry->second;
  }

  void add(std::string_view line) {
    if (statement_.empty()) statement_ = head_ + ") FORMAT RowBinary\n";
    statement_ += line;
  }

  void send(Server& server) {
    if (statement_.empty()) return;
    server.execute(statement_);
    std::string().swap(statement_);
  }

 private:
  std::string head_;
  std::map<std::string, size_t> positions_;
  std::string statement_;
};

/// Codes a layout's own values, or one of its rows, for a batch.
class Encoder {
 public:
  Encoder(Batch& batch, const TableUse& use, const std::vector<Metric>& metrics) : batch_(&batch) {
    const std::vector<Field> fields = fields_of(metrics);
    for (size_t i = 0; i < fields.size(); ++i) {
      const size_t position = batch.position_of(use.columns[i].name);
      sources_.resize(batch.column_count());
      sources_[position] = {fields[i].metric, fields[i].cell};
    }
  }

  Batch& batch() const { return *batch_; }

  void put_values(std::string& line, Cells cells, size_t first_cell) const {
    for (const auto& [metric, offset] : sources_) {
      const size_t cell = first_cell + offset;
      if (metric == nullptr || !cells.has(cell) ||
          (widened(metric->type) == Type::f64 && std::isnan(cells.as_double(cell)))) {
        put_null(line);
      } else if (metric->type == Type::text) {
        put_present(line, cells.as_text(cell, metric->length));
      } else {
        put_present(line, cells.as_unsigned(cell));
      }
    }
    for (size_t later = sources_.size(); later < batch_->column_count(); ++later) put_null(line);
  }

 private:
  struct Source {
    const Metric* metric = nullptr;  ///< Null for a column of another layout.
    size_t cell = 0;
  };

  Batch* batch_;
  std::vector<Source> sources_;  ///< For the batch's first columns.
};

struct Layout {
  Schema schema;
  size_t own_cells = count_cells(schema.metrics);
  size_t row_cells = count_cells(schema.row_metrics);
  std::optional<Encoder> own;
  std::optional<Encoder> rows;
};

Access access_of(Context context) {
  Access access{.database = context.text("database"), .timeout = context.duration("timeout")};
  if (access.database.empty()) throw BadOption("option 'database' is empty");
  if (context.has("credentials_file")) {
    access.credentials = read_credentials(context.text("credentials_file"));
  }
  if (context.has("ca_file")) access.ca_file = context.text("ca_file");
  return access;
}

class ClickHouseStore {
 public:
  static PluginInfo info() {
    return {.name = "clickhouse",
            .summary = "A ClickHouse server or cluster, with a table for each schema",
            .options = {
                {.name = "urls",
                 .type = OptionType::list,
                 .help = "the HTTP or HTTPS address of the server, or of every shard",
                 .required = true},
                {.name = "cluster", .help = "the servers' name for the cluster of these shards"},
                {.name = "database", .help = "made if it is missing", .fallback = default_database},
                {.name = "credentials_file",
                 .type = OptionType::path,
                 .help = "holds the lines 'user = NAME' and 'password = SECRET'"},
                {.name = "ca_file",
                 .type = OptionType::path,
                 .help = "the authorities to trust for HTTPS, in place of the system's"},
                {.name = "max_age",
                 .type = OptionType::duration,
                 .help = "drop each day once all of it is older than this",
                 .minimum = 1'000'000'000,
                 .maximum = INT64_MAX},
                {.name = "commit_every",
                 .type = OptionType::duration,
                 .help = "the least time between inserts",
                 .fallback = "2s",
                 .minimum = 250'000'000,
                 .maximum = 10'000'000'000},
                {.name = "timeout",
                 .type = OptionType::duration,
                 .help = "the longest that one request may take",
                 .fallback = "10s",
                 .minimum = 100'000'000,
                 .maximum = 600'000'000'000}}};
  }

  explicit ClickHouseStore(Context context)
      : context_(context),
        cluster_(context.list("urls"), context.has("cluster") ? context.text("cluster") : "",
                 access_of(context)) {}

  const std::string& cursor() const { return no_cursor_; }

  Layout& prepare(Schema schema) {
    const LayoutPlan plan = cluster_.place(schema);
    Layout& layout = layouts_.emplace_back(Layout{std::move(schema)});
    layout.own.emplace(batch_for(plan.own, false), plan.own, layout.schema.metrics);
    if (layout.schema.has_table()) {
      layout.rows.emplace(batch_for(plan.rows, true), plan.rows, layout.schema.row_metrics);
    }
    return layout;
  }

  void write(Layout& layout, const tessera_sample& sample) {
    // Old releases divide a negative time as if it were unsigned, and could not find it again.
    if (sample.time_ns < 0) throw Rejected("the sample's time is before 1970");
    const Cells cells(sample.cells, sample.present);
    begin_line(sample);
    const size_t shared_bytes = line_.size();
    const uint64_t row_count = layout.rows ? sample.row_count : 0;
    for (uint64_t row = 0; row < row_count; ++row) {
      put(line_, sample.row_labels[row]);
      put(line_, row);
      layout.rows->put_values(line_, cells, layout.own_cells + row * layout.row_cells);
      add_line(layout.rows->batch(), sample);
      line_.resize(shared_bytes);
    }
    for (const uint64_t* id : {sample.component_id, sample.app_id}) {
      id != nullptr ? put_present(line_, *id) : put_null(line_);
    }
    put(line_, row_count);
    layout.own->put_values(line_, cells, 0);
    add_line(layout.own->batch(), sample);
  }

  void commit(std::string_view /*cursor*/) {
    send();
    const auto now = std::chrono::steady_clock::now();
    if (context_.has("max_age") && now >= next_retention_ &&
        drop_old_days(cluster_, context_.duration("max_age"), context_)) {
      next_retention_ = now + retention_every;
    }
  }

 private:
  Server& entrance() { return cluster_.servers().front(); }

  /// The table's batch, ready to take the columns of `use`.
  Batch& batch_for(const TableUse& use, bool of_rows) {
    auto& batches = of_rows ? row_batches_ : own_batches_;
    const auto [entry, is_new] =
        batches.try_emplace(use.table, entrance().table(use.table), of_rows);
    for (const StoredColumn& column : use.columns) {
      if (is_new || entry->second.has_column(column.name)) continue;
      send();
      break;
    }
    return entry->second;
  }

  void begin_line(const tessera_sample& sample) {
    constexpr uint8_t epoch_digits = 16;
    line_.clear();
    put(line_, epoch_digits);
    append_epoch(line_, sample.epoch);
    put(line_, sample.producer);
    put(line_, sample.set);
    put(line_, sample.seq);
    put(line_, sample.time_ns);
    sample.job_id != nullptr ? put_present(line_, sample.job_id) : put_null(line_);
  }

  void add_line(Batch& batch, const tessera_sample& sample) {
    batch.add(line_);
    pending_bytes_ += line_.size();
    pending_days_.insert(sample.time_ns / day_ns);
    if (pending_bytes_ >= most_pending_bytes || pending_days_.size() >= most_pending_days) send();
  }

  /// Rows go first, so that whoever sees a sample also sees all of its rows.
  void send() {
    for (auto* batches : {&row_batches_, &own_batches_}) {
      for (auto& [table, batch] : *batches) batch.send(entrance());
    }
    pending_bytes_ = 0;
    pending_days_.clear();
  }

  Context context_;
  Cluster cluster_;
  std::map<std::string, Batch> own_batches_;
  std::map<std::string, Batch> row_batches_;
  std::deque<Layout> layouts_;
  std::string line_;
  size_t pending_bytes_ = 0;
  std::set<int64_t> pending_days_;
  std::chrono::steady_clock::time_point next_retention_;
  const std::string no_cursor_;
};

}  // namespace
}  // namespace tessera::clickhouse

TESSERA_STORE(tessera::clickhouse::ClickHouseStore)
