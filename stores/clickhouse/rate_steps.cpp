// Steps of rates, which the server sums up over runs of sound pairs of samples.
#include <algorithm>
#include <utility>

#include "core/base/format.hpp"
#include "stores/clickhouse/scan.hpp"
#include "stores/clickhouse/step_reading.hpp"

namespace tessera::stores {
namespace {

/// The values of pieces that are held at a time.
constexpr uint64_t most_cells_held = 2 << 20;
constexpr uint64_t most_samples_held = 500'000;

class RateSteps final : public StepReading {
 public:
  using StepReading::StepReading;

 private:
  /// Only the times of the samples can tell which rates are sound, so those are read.
  void read() override {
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
        Sample head = stores::empty_sample(std::move(fixed), of_heads, no_labels);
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

  /// The runs of sound pairs that the server has yet to sum up.
  struct Held {
    std::vector<Run> runs;
    /// By producer, set, epoch and last seq.
    std::map<std::tuple<std::string, std::string, uint64_t, uint64_t>, size_t> open;
    std::map<std::pair<uint64_t, int64_t>, Piece> pieces;  ///< By run and step.
    uint64_t cells = 0;
    uint64_t samples = 0;
  };

  Held held_;
};

}  // namespace

std::unique_ptr<StepReading> make_rate_steps(Contents& contents, const StoredSchema& schema,
                                             const Selection& selection,
                                             const analysis::Steps& steps, const Visitor& visitor) {
  return std::make_unique<RateSteps>(contents, schema, selection, steps, visitor);
}

}  // namespace tessera::stores
