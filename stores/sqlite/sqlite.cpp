// The sqlite store. Samples, new columns and the cursor change in one transaction.
#include <fcntl.h>

#include <algorithm>
#include <deque>
#include <utility>

#include <tessera/fd.hpp>
#include <tessera/numbers.hpp>
#include <tessera/store.hpp>

#include "stores/common/directories.hpp"
#include "stores/sqlite/catalogue.hpp"
#include "stores/sqlite/pruner.hpp"
#include "stores/sqlite/tables.hpp"

namespace tessera::sqlite {
namespace {

/// What a commit may prune beyond twice the rows that it adds.
constexpr int64_t spare_pruned_rows = 20'000;

/// Inserts a layout's own values, or one of its rows.
class Inserter {
 public:
  Inserter(const Database& database, const Placement& placement, const std::vector<Metric>& metrics,
           bool of_rows)
      : insert_(database, sql(placement, of_rows)),
        first_value_(static_cast<int>(fixed_columns(of_rows).size()) + 1) {
    for (const Field& field : fields_of(metrics)) {
      values_.push_back({field.cell, field.metric->length, widened(field.metric->type)});
    }
  }

  /// The epoch's text must last until the sample's last insert().
  void bind_identity(const tessera_sample& sample, std::string_view epoch) {
    std::optional<std::string_view> job_id;
    if (sample.job_id != nullptr) job_id = sample.job_id;
    insert_.with(sample.producer, sample.set, epoch, static_cast<int64_t>(sample.seq),
                 sample.time_ns, job_id);
  }

  /// For a set's own values.
  void bind_ids(const tessera_sample& sample) {
    int parameter = after_job_id;
    for (const uint64_t* id : {sample.component_id, sample.app_id}) {
      insert_.bind(parameter++,
                   id != nullptr ? std::optional(static_cast<int64_t>(*id)) : std::nullopt);
    }
  }

  /// For a row.
  void bind_label(const char* label) { insert_.bind(after_job_id, label); }

  /// Returns false if the table has this row already.
  bool insert(Cells cells, size_t first_cell) {
    int parameter = first_value_;
    for (Value& value : values_) bind(parameter++, value, cells, first_cell + value.cell);
    return insert_.run() > 0;
  }

 private:
  static constexpr int after_job_id = 7;  // a parameter's number

  /// A field, and what its parameter holds from the last insert.
  struct Value {
    size_t cell;
    uint32_t most_bytes;  ///< Of a text.
    Type type;            ///< Widened.
    bool is_bound = false;
    uint64_t bits = 0;
  };

  /// Many values are the same from node to node, and are not bound again.
  void bind(int parameter, Value& value, Cells cells, size_t cell) {
    const bool was_bound = std::exchange(value.is_bound, cells.has(cell));
    if (!value.is_bound) {
      if (was_bound) insert_.bind(parameter, std::nullopt);
    } else if (value.type == Type::text) {
      insert_.bind(parameter, cells.as_text(cell, value.most_bytes));
    } else if (!was_bound || value.bits != cells.as_unsigned(cell)) {
      value.bits = cells.as_unsigned(cell);
      // SQLite has no unsigned integers: from 2^63 up they keep their bits, and look negative.
      value.type == Type::f64 ? insert_.bind(parameter, cells.as_double(cell))
                              : insert_.bind(parameter, cells.as_signed(cell));
    }
  }

  static std::string sql(const Placement& placement, bool of_rows) {
    std::vector<std::string> columns = fixed_columns(of_rows);
    columns.insert(columns.end(), placement.columns.begin(), placement.columns.end());
    std::string names;
    std::string values;
    for (const std::string& column : columns) {
      names += (names.empty() ? "" : ", ") + sql_name(column);
      values += values.empty() ? "?" : ",?";
    }
    return "INSERT OR IGNORE INTO " + sql_name(placement.table) + " (" + names + ") VALUES (" +
           values + ")";
  }

  Statement insert_;
  std::vector<Value> values_;
  int first_value_;
};

struct Layout {
  Layout(const Database& database, Schema its_schema, const Placements& placements)
      : schema(std::move(its_schema)), own(database, placements.own, schema.metrics, false) {
    if (schema.has_table()) rows.emplace(database, placements.rows, schema.row_metrics, true);
  }

  Schema schema;
  Inserter own;
  std::optional<Inserter> rows;
  size_t own_cells = count_cells(schema.metrics);
  size_t row_cells = count_cells(schema.row_metrics);
};

Database open_or_create(const std::string& path) {
  const std::string directory = path.substr(0, std::max<size_t>(path.rfind('/'), 1));
  stores::ensure_directory(directory);
  // SQLite would try again read-only, and then report that the file is missing.
  if (access(path.c_str(), F_OK) != 0 &&
      faccessat(AT_FDCWD, directory.c_str(), W_OK, AT_EACCESS) != 0) {
    throw_errno("cannot create " + path);
  }
  return {path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE};
}

class SqliteStore {
 public:
  static PluginInfo info() {
    return {.name = "sqlite",
            .summary = "An SQLite database, with a table for each schema",
            .options = {{.name = "path",
                         .type = OptionType::path,
                         .help = "the database file",
                         .required = true},
                        {.name = "max_age",
                         .type = OptionType::duration,
                         .help = "delete samples older than this",
                         .minimum = 1'000'000'000,
                         .maximum = INT64_MAX},
                        {.name = "max_size",
                         .type = OptionType::size,
                         .help = "delete the oldest samples to keep the file within this size",
                         .minimum = 1 << 20,
                         .maximum = INT64_MAX}}};
  }

  explicit SqliteStore(Context context)
      : name_(context.instance()), database_(open_or_create(context.text("path"))) {
    if (context.has("max_age")) retention_.max_age = context.duration("max_age");
    if (context.has("max_size")) retention_.max_bytes = context.number("max_size");
    // This comes first, so that a file of another kind or format stays as it is.
    const bool is_new = !has_catalogue(database_);
    configure(is_new);
    if (is_new) {
      begin();
      if (!has_catalogue(database_)) create_catalogue(database_);
      database_.execute("COMMIT");
    }
    Statement select(database_, "SELECT cursor FROM tessera__cursors WHERE store = ?");
    if (select.with(name_).step()) cursor_ = select.text(0);
  }

  const std::string& cursor() const { return cursor_; }

  Layout& prepare(Schema schema) {
    begin();
    const Placements placements = place_layout(database_, schema);
    return layouts_.emplace_back(database_, std::move(schema), placements);
  }

  void write(Layout& layout, const tessera_sample& sample) {
    begin();
    const Cells cells(sample.cells, sample.present);
    epoch_.clear();
    append_epoch(epoch_, sample.epoch);
    layout.own.bind_identity(sample, epoch_);
    layout.own.bind_ids(sample);
    if (!layout.own.insert(cells, 0)) return;
    added_rows_ += static_cast<int64_t>(1 + sample.row_count);
    if (!layout.rows) return;
    layout.rows->bind_identity(sample, epoch_);
    for (size_t row = 0; row < sample.row_count; ++row) {
      layout.rows->bind_label(sample.row_labels[row]);
      layout.rows->insert(cells, layout.own_cells + row * layout.row_cells);
    }
  }

  void commit(std::string_view cursor) {
    require_file_in_place();
    begin();
    Statement(database_, "INSERT OR REPLACE INTO tessera__cursors VALUES (?, ?)")
        .with(name_, cursor)
        .run();
    prune(database_, retention_, 2 * std::exchange(added_rows_, 0) + spare_pruned_rows);
    database_.execute("COMMIT");
    cursor_ = cursor;
  }

 private:
  void configure(bool is_new) {
    // These can only be chosen for an empty file. Larger pages save system calls, but a small
    // commit writes more. Auto-vacuum lets the file shrink when max_size is lowered.
    if (is_new) database_.execute("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL");
    if (Statement mode(database_, "PRAGMA journal_mode = WAL");
        !mode.step() || mode.text(0) != "wal") {
      throw std::runtime_error(database_.path() + ": its file system cannot hold SQLite's WAL");
    }
    database_.execute(
        "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384; PRAGMA secure_delete = OFF;"
        "PRAGMA journal_size_limit = 67108864");
    // A reader who may not write in the directory needs the -wal and -shm files to be there.
    int persist = 1;
    sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  }

  void begin() {
    if (!database_.in_transaction()) database_.execute("BEGIN IMMEDIATE");
  }

  /// SQLite would go on writing to a deleted file, and nobody would see the samples.
  void require_file_in_place() {
    int moved = 0;
    sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved == 0) return;
    // The last commits are in the -wal file, which did not move along.
    if (database_.in_transaction()) database_.execute("ROLLBACK");
    database_.execute("PRAGMA wal_checkpoint(TRUNCATE)");
    throw std::runtime_error(database_.path() + " was moved or deleted");
  }

  const std::string name_;
  Database database_;
  Retention retention_;
  std::deque<Layout> layouts_;
  std::string cursor_;
  std::string epoch_;
  int64_t added_rows_ = 0;
};

}  // namespace
}  // namespace tessera::sqlite

TESSERA_STORE(tessera::sqlite::SqliteStore)
