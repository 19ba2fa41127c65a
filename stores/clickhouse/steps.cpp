#include "stores/clickhouse/steps.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "analysis/downsampler.hpp"
#include "core/base/format.hpp"
#include "core/base/text.hpp"
#include "stores/clickhouse/aggregates.hpp"
#include "stores/clickhouse/scan.hpp"

namespace tessera::stores {
namespace {

using analysis::Rollup;
using clickhouse::StoredColumn;
using clickhouse::Values;

/// With fewer, a step's sums are as large as its samples.
constexpr uint64_t least_samples_in_a_step = 3;
/// The values that the server sums up in one query, and those of pieces that are held at a time.
constexpr uint64_t most_cells_in_a_window = 8 << 20;
constexpr uint64_t most_cells_held = 2 << 20;
constexpr uint64_t most_samples_held = 500'000;
/// What a line's key costs, in cells.
constexpr uint64_t key_cells = 8;

/// The part of one set's samples in one step that a query covers.
struct Piece {
  Rollup rollup;  ///< Its set comes last, when the rows are known.
  SetInfo set;
  uint64_t samples = 0;
  uint64_t row_lines = 0;  ///< That they should have.
  /// By where each first came.
  std::map<std::tuple<int64_t, uint64_t, std::string>, std::vector<Rollup::Cell>> rows;
  uint64_t row_lines_found = 0;
};

/// The lines that a table has in each slice of time.
using LineCounts = std::map<int64_t, uint64_t>;

class StepReading {
 public:
  StepReading(Contents& contents, const StoredSchema& schema, const Selection& selection,
              const analysis::Steps& steps, const Visitor& visitor)
      : contents_(contents),
        server_(contents.server()),
        stored_(schema),
        steps_(steps),
        visitor_(visitor),
        scope_(server_, schema.table, selection),
        own_(selected(schema.table), steps),
        rows_(selected(schema.rows_table()), steps),
        // Rates come with their weights, and are then gauges like any other.
        downsampler_({steps.length, false, steps.statistic}) {}

  uint64_t incomplete() const { return incomplete_; }

  bool run() {
    if (!own_.is_possible() || !rows_.is_possible() || scope_.period.is_empty() || !is_worthwhile())
      return false;
    const Schema schema{stored_.name, own_.metrics(), has_rows() ? stored_.row_name : "",
                        rows_.metrics()};
    schema_ = steps_.of_rates ? analysis::with_rates(schema) : share_schema(schema);
    if (steps_.of_rates && has_rows() && lacks_rows()) return false;
    steps_.of_rates ? read_rates() : read_values();
    give(downsampler_.finish());
    return true;
  }

 private:
  std::vector<StoredColumn> selected(const std::string& table) const {
    const std::vector<std::string>& patterns = scope_.selection.metrics;
    std::vector<StoredColumn> columns = contents_.columns(table);
    std::erase_if(columns, [&](const StoredColumn& column) {
      return !patterns.empty() && !matches_any(patterns, column.metric.name);
    });
    return columns;
  }

  bool has_rows() const { return !rows_.columns().empty(); }
  std::string step_sql(const char* time) const {
    return fmt::format("toInt64(intDiv({}, {}))", time, steps_.length.count());
  }
  std::string lines_sql(const std::string& table, Period period) const {
    return fmt::format("{} WHERE {}{}", server_.table(table), period_sql(period), scope_.condition);
  }

  bool is_worthwhile() {
    // For rates, the heads of all samples are read, which outweigh a few values.
    if (steps_.of_rates && !has_rows() && own_.columns().size() < key_cells) return false;
    const std::string answer =
        server_.select(fmt::format("SELECT count(), uniq(producer, set_name, {}) FROM {}",
                                   step_sql("time_ns"), lines_sql(stored_.table, scope_.period)));
    Values values(answer);
    const uint64_t samples = values.number();
    return samples >= least_samples_in_a_step * values.number();
  }

  LineCounts count_by_slice(const std::string& table, const std::string& lines) {
    const std::string answer = server_.select(
        fmt::format("SELECT toInt64({}) AS _slice, toUInt64({}) FROM {} GROUP BY _slice",
                    clickhouse::slice_sql, lines, lines_sql(table, scope_.period)));
    LineCounts counts;
    for (Values values(answer); !values.empty();) {
      const auto slice = values.number<int64_t>();
      counts[slice] = values.number();
    }
    return counts;
  }

  /// A sample that has lost rows changes the rates of its neighbours too.
  bool lacks_rows() {
    const LineCounts wanted = count_by_slice(stored_.table, "sum(row_count)");
    LineCounts found = count_by_slice(stored_.rows_table(), "count()");
    return std::ranges::any_of(
        wanted, [&](const auto& slice) { return found[slice.first] < slice.second; });
  }

  // ---- Values ----

  void read_values() {
    const std::string cells_sql =
        fmt::format("count() * {} + sum(row_count) * {}", key_cells + own_.columns().size(),
                    has_rows() ? key_cells + rows_.columns().size() : 0);
    std::optional<Period> window;
    uint64_t cells = 0;
    for (const auto& [slice, count] : count_by_slice(stored_.table, cells_sql)) {
      const uint64_t parts = count / most_cells_in_a_window + 1;
      const Nanos start(slice * clickhouse::slice_ns);
      const Nanos length = std::min(Nanos(clickhouse::slice_ns), Nanos::max() - start);
      for (uint64_t part = 1; part <= parts && wants_more_; ++part) {
        if (!window) window = Period{start, start};
        if (cells + count / parts > most_cells_in_a_window) {
          read_window(*window);
          window->since = std::max(window->until, start);
          cells = 0;
        }
        window->until = start + length - length / parts * (parts - part);
        cells += count / parts;
      }
    }
    if (window && wants_more_) read_window(*window);
  }

  void read_window(Period window) {
    window = window.within(scope_.period);
    if (window.is_empty()) return;
    std::optional<std::vector<Piece>> pieces = sum_up(window);
    pieces ? join_pieces(std::move(*pieces)) : read_samples(window);
    report_progress(window.until);
  }

  /// Nothing if the answer could differ from that of the samples themselves.
  std::optional<std::vector<Piece>> sum_up(Period window) {
    std::vector<Piece> pieces;
    std::map<std::tuple<int64_t, std::string, std::string>, size_t> indexes;
    // DISTINCT counts a repeat once, on whichever shard it lies.
    const auto select = [&](const char* functions, const char* terms, const Aggregates& values,
                            const std::string& table, const char* key) {
      return server_.select(fmt::format(
          "SELECT {} AS _step, producer, set_name, {}{} FROM (SELECT DISTINCT producer, set_name, "
          "epoch, seq, time_ns AS _time, {}{} FROM {}) GROUP BY _step, producer, set_name{}",
          step_sql("_time"), functions, values.functions(), terms, values.terms(),
          lines_sql(table, window), key));
    };
    const auto take_key = [](Values& values) {
      return decltype(indexes)::key_type{values.number<int64_t>(), values.text(), values.text()};
    };

    const std::string own = select(
        "count(), uniqExact(_time), sum(row_count), min(_time), max(_time), argMax(epoch, _time), "
        "argMax(seq, _time), if(min(_job) = max(_job), min(_job), ''), if(min(_app) = max(_app), "
        "min(_app), 0), argMax(_has_id, _time), argMax(_id, _time)",
        "row_count, ifNull(job_id, '') AS _job, ifNull(app_id, 0) AS _app, isNotNull(component_id) "
        "AS _has_id, ifNull(component_id, 0) AS _id",
        own_, stored_.table, "");
    for (Values values(own); !values.empty();) {
      const auto key = take_key(values);
      indexes[key] = pieces.size();
      Piece& piece = pieces.emplace_back();
      piece.set = {.producer = {std::get<1>(key)}, .name = std::get<2>(key)};
      piece.samples = values.number();
      // Of two samples with one time, the server cannot tell which is the last.
      if (values.number() != piece.samples) return std::nullopt;
      take_head(values, piece);
      own_.read(values, piece.rollup.cells);
    }
    if (!has_rows()) return pieces;

    const std::string rows = select(row_functions, "row_label, row_index AS _index", rows_,
                                    stored_.rows_table(), ", row_label");
    for (Values values(rows); !values.empty();) {
      // A store writes rows before their sample.
      const auto found = indexes.find(take_key(values));
      if (found == indexes.end()) return std::nullopt;
      take_row(values, pieces[found->second]);
    }
    const auto is_whole = [](const Piece& one) { return one.row_lines == one.row_lines_found; };
    if (!std::ranges::all_of(pieces, is_whole)) return std::nullopt;
    return pieces;
  }

  static void take_head(Values& values, Piece& piece) {
    Rollup& rollup = piece.rollup;
    piece.row_lines = values.number();
    rollup.first_time = Nanos(values.number<int64_t>());
    rollup.last_time = Nanos(values.number<int64_t>());
    const std::string_view epoch = values.text();
    std::from_chars(epoch.begin(), epoch.end(), piece.set.epoch, 16);
    rollup.last_seq = values.number();
    rollup.job_id = values.text();
    rollup.app_id = values.number();
    const bool has_id = values.number<uint8_t>() != 0;
    const uint64_t id = values.number();
    if (has_id) piece.set.producer.component_id = id;
  }

  void read_samples(Period window) {
    Selection part = scope_.selection;
    part.period = window;
    incomplete_ += scan(contents_, part, {[&](Sample& sample) {
                          give(downsampler_.add(sample));
                          return wants_more_;
                        }});
  }

  // ---- Rates ----

  /// Only the times of the samples can tell which rates are sound, so those are read.
  void read_rates() {
    const RunLines own{server_.table(stored_.table), false, own_.columns()};
    const RunLines rows{server_.table(stored_.rows_table()), true, rows_.columns()};
    analysis::PairStream pairs;
    const auto take = [&](const std::vector<analysis::SamplePair>& judged) {
      for (const analysis::SamplePair& pair : judged) {
        if (pair.earlier)
          add_pair(pair, has_rows() ? rows.most_lines() : UINT64_MAX, own.most_lines());
        if (held_.cells >= most_cells_held || held_.samples >= most_samples_held)
          sum_up_runs(own, rows);
      }
    };
    const SchemaPtr of_heads = share_schema({stored_.name, {gauge("row_count", "", "")}});
    const LabelsPtr no_labels = share_labels({});
    Pager pager(server_, {stored_.table, false, head_columns(), 0, scope_.condition},
                {.rest = scope_.period});
    while (wants_more_) {
      const std::vector<Pager::Line>& page = pager.next_page();
      if (page.empty()) break;
      for (const Pager::Line& line : page) {
        if (!scope_.wants(line.key.producer, line.key.set)) continue;
        Values values(line.values);
        auto [fixed, row_count] = take_fixed(line.key, values);
        SetInfo set{std::move(fixed.producer), std::string(fixed.set), 0, 0ns, of_heads, no_labels};
        std::from_chars(fixed.epoch.begin(), fixed.epoch.end(), set.epoch, 16);
        Sample head{.seq = fixed.seq,
                    .time = fixed.time,
                    .job_id = std::string(fixed.job_id),
                    .app_id = fixed.app_id};
        head.reset(make_set(std::move(set)));
        head.words[0] = row_count;
        take(pairs.add(std::move(head)));
      }
    }
    take(pairs.finish());
    sum_up_runs(own, rows);
  }

  /// The first word of a head is the number of its rows.
  void add_pair(const analysis::SamplePair& pair, uint64_t most_rows, uint64_t most_samples) {
    const Sample& head = *pair.later;
    const SetInfo& set = *head.set;
    const uint64_t row_count = head.words[0];
    const auto follows = held_.open.extract({set.producer.name, set.name, set.epoch, head.seq - 1});
    size_t index = follows ? follows.mapped() : held_.runs.size();
    if (!follows || held_.runs[index].lines >= most_rows ||
        head.seq - held_.runs[index].first_seq >= most_samples) {
      index = held_.runs.size();
      held_.runs.push_back({set.producer.name,
                            set.name,
                            fmt::format("{:016x}", set.epoch),
                            head.seq,
                            0,
                            {pair.earlier->time}});
    }
    held_.open[{set.producer.name, set.name, set.epoch, head.seq}] = index;
    Run& run = held_.runs[index];
    run.last_seq = head.seq;
    run.period.until = head.time + 1ns;
    run.lines += row_count;

    const auto [entry, is_new] = held_.pieces.try_emplace({index, head.time / steps_.length});
    Piece& piece = entry->second;
    Rollup& rollup = piece.rollup;
    if (is_new) {
      rollup = {.first_time = head.time, .job_id = head.job_id, .app_id = head.app_id};
      held_.cells += key_cells + schema_->own_cells + row_count * schema_->row_cells;
    }
    if (rollup.job_id != head.job_id) rollup.job_id.clear();
    if (rollup.app_id != head.app_id) rollup.app_id = 0;
    rollup.last_seq = head.seq;
    rollup.last_time = head.time;
    piece.set = set;
    piece.row_lines += row_count;
    ++piece.samples;
    ++held_.samples;
  }

  void sum_up_runs(const RunLines& own, const RunLines& rows) {
    Held held = std::exchange(held_, {});
    if (held.runs.empty() || !wants_more_) return;
    const auto select = [&](const RunLines& lines, const Aggregates& aggregates, const auto& take) {
      if (lines.columns.empty()) return;
      lines.for_each_source(held.runs, [&](const std::string& source) {
        const char* label = lines.of_rows ? ", row_label" : "";
        const std::string answer = server_.select(
            fmt::format("SELECT _run, {} AS _step{}{} FROM (SELECT _run{}, {} AS _time, {} AS "
                        "_index{} FROM {}) "
                        "GROUP BY _run, _step{}",
                        step_sql("_time"), lines.of_rows ? std::string(", ") + row_functions : "",
                        aggregates.functions(), label, in_run::time_ns, in_run::row_index,
                        aggregates.terms(), source, label));
        for (Values values(answer); !values.empty();)
          take(values, held.pieces[{values.number(), values.number<int64_t>()}]);
      });
    };
    select(rows, rows_, [&](Values& values, Piece& piece) { take_row(values, piece); });
    for (Run& run : held.runs) run.lines = run.last_seq - run.first_seq + 1;
    select(own, own_, [&](Values& values, Piece& piece) { own_.read(values, piece.rollup.cells); });

    std::vector<Piece> pieces;
    Nanos last{};
    for (auto& [key, piece] : held.pieces) {
      last = std::max(last, piece.rollup.last_time);
      if (piece.samples > 0 && piece.rollup.cells.size() == schema_->own_cells &&
          (!has_rows() || piece.row_lines == piece.row_lines_found)) {
        pieces.push_back(std::move(piece));
      } else {
        incomplete_ += piece.samples;
      }
    }
    join_pieces(std::move(pieces));
    report_progress(last);
  }

  // ---- Both ----

  static constexpr const char* row_functions =
      "count(), min(_time), argMin(_index, _time), row_label";

  void take_row(Values& values, Piece& piece) const {
    piece.row_lines_found += values.number();
    rows_.read(values, piece.rows[{values.number<int64_t>(), values.number(), values.string()}]);
  }

  void join_pieces(std::vector<Piece> pieces) {
    std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.rollup.last_time; });
    for (Piece& piece : pieces) {
      if (scope_.wants(piece.set.producer.name, piece.set.name)) join_piece(std::move(piece));
    }
  }

  /// A set's pieces overlap after its clock has stepped back. So a row that came after the piece's
  /// start, and a last value from before its end, go in with their own times.
  void join_piece(Piece piece) {
    Rollup& rollup = piece.rollup;
    std::vector<std::string> labels;
    const auto take_labels = [&] {
      piece.set.schema = schema_;
      piece.set.labels = share_labels(labels);
      rollup.set = make_set(piece.set);
    };
    const auto without_values = [&] {
      Rollup empty = rollup;
      empty.cells.assign(rollup.cells.size(), {});
      return empty;
    };
    for (const auto& [place, cells] : piece.rows) {
      if (const Nanos first(std::get<0>(place)); first != rollup.first_time) {
        take_labels();
        give(downsampler_.add(without_values()));
        rollup.first_time = first;
      }
      labels.push_back(std::get<std::string>(place));
      rollup.cells.insert(rollup.cells.end(), cells.begin(), cells.end());
    }
    take_labels();

    std::map<Nanos, std::vector<size_t>> earlier_cells;
    for (size_t cell = 0; cell < rollup.cells.size(); ++cell) {
      const Nanos time = rollup.cells[cell].span;
      if (time != 0ns && time != rollup.last_time) earlier_cells[time].push_back(cell);
    }
    for (const auto& [time, cells] : earlier_cells) {
      Rollup earlier = without_values();
      earlier.last_time = time;
      for (const size_t cell : cells) std::swap(earlier.cells[cell], rollup.cells[cell]);
      give(downsampler_.add(earlier));
    }
    give(downsampler_.add(rollup));
  }

  void give(std::vector<Sample> samples) {
    for (Sample& sample : samples) wants_more_ = wants_more_ && visitor_.take(sample);
  }

  void report_progress(Nanos time) const {
    const double since = to_seconds(scope_.period.since);
    const double whole = std::max(to_seconds(scope_.period.until) - since, 1e-9);
    if (visitor_.progress) visitor_.progress((to_seconds(time) - since) / whole);
  }

  /// The runs of sound pairs that the server has yet to sum up.
  struct Held {
    std::vector<Run> runs;
    /// By producer, set, epoch and last seq.
    std::map<std::tuple<std::string, std::string, uint64_t, uint64_t>, size_t> open;
    std::map<std::pair<uint64_t, int64_t>, Piece> pieces;  ///< By run and step.
    uint64_t cells = 0;
    uint64_t samples = 0;
  };

  Contents& contents_;
  clickhouse::Server& server_;
  StoredSchema stored_;
  analysis::Steps steps_;
  const Visitor& visitor_;
  Scope scope_;
  Aggregates own_;
  Aggregates rows_;
  analysis::Downsampler downsampler_;
  SchemaPtr schema_;
  Held held_;
  bool wants_more_ = true;
  uint64_t incomplete_ = 0;
};

}  // namespace

bool read_steps_on_server(Contents& contents, const Selection& selection,
                          const analysis::Steps& steps, const Visitor& visitor,
                          uint64_t& incomplete) {
  const std::optional<StoredSchema> schema = contents.find(selection.schema);
  if (!schema || selection.newest_first || !selection.rows.empty() || visitor.wants ||
      contents.overflows(schema->table) || contents.overflows(schema->rows_table())) {
    return false;
  }
  StepReading reading(contents, *schema, selection, steps, visitor);
  const bool has_answered = reading.run();
  incomplete += reading.incomplete();
  return has_answered;
}

}  // namespace tessera::stores
