#include "apps/query/sqlite_reader.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "apps/query/sample_builder.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "stores/sqlite/catalogue.hpp"

namespace tessera::query {
namespace {

using sqlite::Database;
using sqlite::sql_name;
using sqlite::Statement;
using sqlite::StoredColumn;
using sqlite::StoredSchema;

constexpr size_t most_batch_samples = 4096;
constexpr size_t most_batch_words = 1 << 20;

/// A read-only connection that leaves no file behind.
///
/// Without a -wal file nobody has the database open. SQLite would make one, which a reader may
/// have no right to do, and which would lock out a daemon that runs as another user. So such a
/// database is read as a fixed file, and is watched for changes.
class Connection {
 public:
  explicit Connection(const std::string& path)
      : fixed_since_(std::filesystem::exists(path + "-wal")
                         ? std::nullopt
                         : std::optional(std::filesystem::last_write_time(path))),
        database_(path, SQLITE_OPEN_READONLY, fixed_since_ ? immutable_uri(path) : "") {
    if (!sqlite::has_catalogue(database_))
      fail("{} was not written by Tessera's sqlite store", path);
  }

  const Database& database() const { return database_; }

  /// Runs `action` on one state of the database.
  template <class Action>
  auto in_snapshot(Action action) const {
    database_.execute("BEGIN");
    auto result = action();
    database_.execute("COMMIT");
    if (fixed_since_ && std::filesystem::last_write_time(database_.path()) != *fixed_since_) {
      fail("a writer opened {} while it was read: try again", database_.path());
    }
    return result;
  }

 private:
  static std::string immutable_uri(const std::string& path) {
    std::string uri = "file:";
    for (const char letter : path) {
      const bool special = letter == '%' || letter == '?' || letter == '#';
      uri += special ? fmt::format("%{:02x}", int{letter}) : std::string(1, letter);
    }
    return uri + "?immutable=1";
  }

  std::optional<std::filesystem::file_time_type> fixed_since_;
  Database database_;
};

std::optional<Nanos> end_time(const Database& database, const StoredSchema& schema,
                              const char* min_or_max) {
  const std::string sql =
      fmt::format("SELECT {}(time_ns) FROM {}", min_or_max, sql_name(schema.table));
  const std::optional<int64_t> time = Statement(database, sql).number();
  return time ? std::optional(Nanos(*time)) : std::nullopt;
}

/// The columns for a SELECT, each after a comma.
std::string select_list(const ColumnDecoder& decoder) {
  std::string sql;
  for (const StoredColumn& column : decoder.columns()) sql += ", " + sql_name(column.name);
  return sql;
}

/// Keeps the statement's current result, in which the decoder's columns begin at `first_column`.
void add_line(ColumnDecoder& decoder, const Statement& statement, int first_column) {
  const std::span<ColumnDecoder::Value> line = decoder.add_line();
  for (size_t i = 0; i < line.size(); ++i) {
    const int column = first_column + static_cast<int>(i);
    const Type type = widened(decoder.columns()[i].metric.type);
    ColumnDecoder::Value& kept = line[i];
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

/// One pass over a schema, in batches. No snapshot is held between them, since the writer's -wal
/// file would grow for as long as a slow consumer, such as a pager, takes.
class Scan {
 public:
  Scan(const std::string& path, const Selection& selection)
      : connection_(path), selection_(selection), builder_(selection) {
    // As SQL functions, these tests need only the index, and spare the reading of rows.
    define("wants_sample", 3, [](sqlite3_context* call, int, sqlite3_value** values) noexcept {
      const Nanos time(sqlite3_value_int64(values[0]));
      const bool wanted = scan_of(call).wants_sample(time, text_of(values[1]), text_of(values[2]));
      sqlite3_result_int(call, wanted ? 1 : 0);
    });
    define("wants_row", 1, [](sqlite3_context* call, int, sqlite3_value** values) noexcept {
      sqlite3_result_int(call, matches_any(scan_of(call).selection_.rows, text_of(values[0])));
    });
  }

  void run(const SampleSink& sink) {
    if (!connection_.in_snapshot([&] { return find_period(); })) return;
    position_.time_ns = (selection_.newest_first ? period_.until : period_.since).count();
    for (size_t wanted = 1; !finished_; wanted = std::min(4 * wanted, most_batch_samples)) {
      for (Sample& sample : connection_.in_snapshot([&] { return read_batch(wanted); })) {
        if (!sink(sample)) return;
      }
    }
  }

 private:
  /// A place in the index. With empty names it stands before every sample of its time.
  struct Key {
    int64_t time_ns = 0;
    std::string producer;
    std::string set;
    std::string epoch;
    int64_t seq = 0;

    Statement& bind_to(Statement& statement) const {
      return statement.with(time_ns, producer, set, epoch, seq);
    }
  };

  using Function = void (*)(sqlite3_context*, int, sqlite3_value**);

  const Database& database() const { return connection_.database(); }

  void define(const char* name, int arguments, Function function) {
    database().check(sqlite3_create_function(database().get(), name, arguments, SQLITE_UTF8, this,
                                             function, nullptr, nullptr));
  }
  static Scan& scan_of(sqlite3_context* call) {
    return *static_cast<Scan*>(sqlite3_user_data(call));
  }
  static const char* text_of(sqlite3_value* value) {
    const unsigned char* text = sqlite3_value_text(value);
    return text != nullptr ? reinterpret_cast<const char*>(text) : "";
  }

  bool wants_sample(Nanos time, const char* producer, const char* set) {
    if (selection_.on_progress && ++visited_ % 1024 == 0) {
      const double start = to_seconds(period_.since);
      const double share =
          (to_seconds(time) - start) / std::max(to_seconds(period_.until) - start, 1e-9);
      selection_.on_progress(selection_.newest_first ? 1 - share : share);
    }
    return (!selection_.nodes || selection_.nodes->contains(producer)) &&
           (selection_.sets.empty() || matches_any(selection_.sets, set));
  }

  /// Narrows the period to what is stored now, so that a slow scan does not chase the writer.
  bool find_period() {
    const std::optional<StoredSchema> schema = sqlite::find_schema(database(), selection_.schema);
    const std::optional<Nanos> first = schema ? end_time(database(), *schema, "min") : std::nullopt;
    if (!first) return false;
    const Nanos last = std::min(*end_time(database(), *schema, "max"), Nanos::max() - 1ns);
    period_ = {std::max(selection_.period.since, *first),
               std::min(selection_.period.until, last + 1ns)};
    return period_.since < period_.until;
  }

  /// The writer may have added columns since the last batch.
  void follow_catalogue() {
    const std::optional<StoredSchema> schema = sqlite::find_schema(database(), selection_.schema);
    if (!schema) fail("schema '{}' was removed while it was read", selection_.schema);
    const bool changed =
        builder_.follow(sqlite::stored_columns(database(), schema->table), schema->row_name,
                        sqlite::stored_columns(database(), schema->rows_table()));
    if (select_samples_ && !changed) return;

    const char* range = selection_.newest_first
                            ? "< (?,?,?,?,?) AND time_ns >= ? AND wants_sample(time_ns, producer, "
                              "set_name) ORDER BY 1 DESC, 2 DESC, 3 DESC, 4 DESC, 5 DESC"
                            : "> (?,?,?,?,?) AND time_ns < ? AND wants_sample(time_ns, producer, "
                              "set_name) ORDER BY 1, 2, 3, 4, 5";
    select_samples_.emplace(
        database(),
        fmt::format("SELECT {0}, job_id{1} FROM {2} WHERE ({0}) {3}", sqlite::key_columns,
                    select_list(builder_.own()), sql_name(schema->table), range));
    select_rows_.reset();
    if (!builder_.has_rows()) return;
    select_rows_.emplace(
        database(),
        fmt::format("SELECT row_label{} FROM {} WHERE ({}) = (?,?,?,?,?) {} ORDER BY rowid",
                    select_list(builder_.rows()), sql_name(schema->rows_table()),
                    sqlite::key_columns,
                    selection_.rows.empty() ? "" : "AND wants_row(row_label)"));
  }

  std::vector<Sample> read_batch(size_t wanted) {
    follow_catalogue();
    const Key start = position_;
    Statement& select = start.bind_to(*select_samples_);
    select.bind(6, (selection_.newest_first ? period_.since : period_.until).count());
    std::vector<Sample> batch;
    for (size_t words = 0; batch.size() < wanted && words < most_batch_words;) {
      finished_ = !select.step();
      if (finished_) break;
      const SampleHead head{select.text(1), select.text(2), Nanos(select.integer(0)),
                            select.text(5)};
      if (selection_.accepts && !selection_.accepts(head)) continue;
      position_ = {head.time.count(), std::string(head.producer), std::string(head.set),
                   std::string(select.text(3)), select.integer(4)};
      builder_.begin_sample();
      const std::vector<std::string> labels = read_rows();
      if (labels.empty() && !selection_.rows.empty()) continue;
      add_line(builder_.own(), select, 6);
      words += batch.emplace_back(assemble(labels, head.job_id)).words.size();
    }
    select.reset();
    return batch;
  }

  /// Gives the current sample's rows to the builder, and returns their labels.
  std::vector<std::string> read_rows() {
    std::vector<std::string> labels;
    if (!select_rows_) return labels;
    for (position_.bind_to(*select_rows_); select_rows_->step();) {
      labels.emplace_back(select_rows_->text(0));
      add_line(builder_.rows(), *select_rows_, 1);
    }
    return labels;
  }

  Sample assemble(const std::vector<std::string>& labels, std::string_view job_id) {
    return builder_.build({.producer = {position_.producer},
                           .set = position_.set,
                           .epoch = position_.epoch,
                           .seq = static_cast<uint64_t>(position_.seq),
                           .time = Nanos(position_.time_ns),
                           .job_id = job_id},
                          labels);
  }

  Connection connection_;
  const Selection& selection_;
  Period period_;
  Key position_;  ///< Of the last sample read.
  bool finished_ = false;
  uint64_t visited_ = 0;

  SampleBuilder builder_;
  std::optional<Statement> select_samples_;
  std::optional<Statement> select_rows_;
};

class SqliteReader final : public StoreReader {
 public:
  explicit SqliteReader(std::string path) : path_(std::move(path)) {}

  std::vector<SchemaSummary> schemas() override {
    const Connection connection(path_);
    const Database& database = connection.database();
    return connection.in_snapshot([&] {
      std::vector<SchemaSummary> summaries;
      for (const StoredSchema& schema : sqlite::stored_schemas(database)) {
        if (!sqlite::is_name_taken(database, schema.table)) continue;
        summaries.push_back(
            {schema.name, metric_names(sqlite::stored_columns(database, schema.table)),
             schema.row_name, metric_names(sqlite::stored_columns(database, schema.rows_table())),
             end_time(database, schema, "min"), end_time(database, schema, "max")});
      }
      return summaries;
    });
  }

  void read(const Selection& selection, const SampleSink& sink) override {
    Scan(path_, selection).run(sink);
  }

  std::vector<Sighting> find_row(const std::string& name, const std::string& label,
                                 Period period) override {
    const Connection connection(path_);
    return connection.in_snapshot([&] {
      std::vector<Sighting> sightings;
      const std::optional<StoredSchema> schema = sqlite::find_schema(connection.database(), name);
      if (!schema || schema->row_name.empty()) return sightings;
      Statement select(connection.database(),
                       "SELECT producer, set_name, min(time_ns), max(time_ns) FROM " +
                           sql_name(schema->rows_table()) +
                           " WHERE row_label = ? AND time_ns >= ? AND time_ns < ? GROUP BY 1, 2");
      for (select.with(label, period.since.count(), period.until.count()); select.step();) {
        sightings.push_back({std::string(select.text(0)), std::string(select.text(1)),
                             Nanos(select.integer(2)), Nanos(select.integer(3))});
      }
      return sightings;
    });
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<StoreReader> open_sqlite(const std::string& path) {
  return std::make_unique<SqliteReader>(path);
}

}  // namespace tessera::query
