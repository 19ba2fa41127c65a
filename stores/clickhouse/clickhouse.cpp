// The clickhouse store. It keeps no cursor: a sample that is sent again has the same key.
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <system_error>
#include <utility>

#include <tessera/numbers.hpp>
#include <tessera/store.hpp>

#include "stores/clickhouse/batch.hpp"
#include "stores/clickhouse/job_writer.hpp"
#include "stores/clickhouse/upkeep.hpp"
#include "stores/common/job_feed.hpp"

namespace tessera::clickhouse {
namespace {

constexpr size_t most_pending_bytes = 8 << 20;
/// By default a server refuses an insert into more than 100 partitions.
constexpr size_t most_pending_days = 50;

struct Layout {
  Schema schema;
  size_t own_cells = count_cells(schema.metrics);
  size_t row_cells = count_cells(schema.row_metrics);
  stores::JobFeed::Layout for_jobs{schema};
  std::optional<Encoder> own;
  std::optional<Encoder> rows;
};

bool uses_https(Context context) {
  const std::vector<std::string> urls = context.list("urls");
  return std::any_of(urls.begin(), urls.end(),
                     [](const std::string& url) { return url.starts_with("https://"); });
}

Access access_of(Context context) {
  Access access{.database = context.text("database"), .timeout = context.duration("timeout")};
  if (access.database.empty()) throw BadOption("option 'database' is empty");
  if (context.has("credentials_file")) {
    access.credentials = stores::read_credentials(context.text("credentials_file"));
  }
  if (context.has("ca_file")) {
    access.ca_file = context.text("ca_file");
    if (uses_https(context) && ::access(access.ca_file.c_str(), R_OK) != 0) {
      throw BadOption("cannot read " + access.ca_file + ": " +
                      std::generic_category().message(errno));
    }
  }
  return access;
}

std::string cluster_of(Context context) {
  return context.has("cluster") ? context.text("cluster") : "";
}

std::string memory_key(Context context) {
  std::string key = context.instance() + '\0' + context.text("database");
  for (const std::string& url : context.list("urls")) key.append(1, '\0').append(url);
  return key;
}

class ClickHouseStore {
 public:
  static PluginInfo info() {
    return {.name = "clickhouse",
            .summary = "A ClickHouse server or cluster, with a table for each schema",
            .options = {
                {.name = "urls",
                 .type = OptionType::list,
                 .help = "the HTTP or HTTPS address of the server, or of each server of a cluster",
                 .required = true},
                {.name = "cluster", .help = "the servers' name for their cluster"},
                {.name = "database", .help = "made if it is missing", .fallback = default_database},
                {.name = "credentials_file",
                 .type = OptionType::path,
                 .help = "holds the lines 'user = NAME' and 'password = SECRET'"},
                {.name = "ca_file",
                 .type = OptionType::path,
                 .help = "the authorities to trust for HTTPS, in place of the system's"},
                {.name = "max_age",
                 .type = OptionType::duration,
                 .help = "drop each day once all of it arrived longer ago than this",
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

  static void check(Context context) {
    checked_urls(context.list("urls"), cluster_of(context));
    access_of(context);
  }

  explicit ClickHouseStore(Context context)
      : memory_(memory_key(context)),
        cluster_(context.list("urls"), cluster_of(context), access_of(context)),
        upkeep_(context, cluster_, memory_) {}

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
    upkeep_.arrivals().note(sample.producer, sample.time_ns / day_ns);
    jobs_.add(layout.for_jobs, sample);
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
    upkeep_.run();
    send();
  }

  StoreHealth health() { return upkeep_.health(); }

 private:
  Server& entrance() { return cluster_.topology().entrance(); }

  /// The table's batch, ready to take the columns of `use`.
  Batch& batch_for(const TableUse& use, bool of_rows) {
    auto& batches = of_rows ? row_batches_ : own_batches_;
    Batch& batch =
        batches.try_emplace(use.table, entrance().table(use.table), of_rows).first->second;
    if (!batch.empty() && !batch.fits(use)) send();
    batch.widen(use);
    return batch;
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
    if (upkeep_.arrivals().record()) upkeep_.look_soon();
    for (auto* batches : {&row_batches_, &own_batches_}) {
      for (auto& [table, batch] : *batches) batch.send(entrance());
    }
    send_spans(entrance(), jobs_.indexer());
    pending_bytes_ = 0;
    pending_days_.clear();
  }

  Memory memory_;
  Cluster cluster_;
  Upkeep upkeep_;
  std::map<std::string, Batch> own_batches_;
  std::map<std::string, Batch> row_batches_;
  stores::JobFeed jobs_;
  std::deque<Layout> layouts_;
  std::string line_;
  size_t pending_bytes_ = 0;
  std::set<int64_t> pending_days_;
  const std::string no_cursor_;
};

}  // namespace
}  // namespace tessera::clickhouse

TESSERA_STORE(tessera::clickhouse::ClickHouseStore)
