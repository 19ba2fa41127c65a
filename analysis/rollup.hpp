// A rollup sums up successive samples of a set, so that steps of time can be had without them.
#pragma once

#include "analysis/pair_stream.hpp"
#include "analysis/reader.hpp"
#include "analysis/values.hpp"

namespace tessera::analysis {

/// The shortest step that rollups answer. All others are multiples of it.
constexpr Nanos rollup_step = 5min;

/// The multiple of `step` at or before a time.
constexpr Nanos start_of_step(Nanos time, Nanos step) {
  const Nanos rest = time % step;
  return time - (rest < 0ns ? rest + step : rest);
}

/// Whether a step gives the metric's mean, least or most, and not its last value.
inline bool is_averaged(const Metric& metric) {
  return metric.kind == Kind::gauge && metric.type != Type::text && metric.unit != code_unit;
}

/// Whether, among rates, each of its values counts by the time that it stands for.
inline bool counts_by_span(const Metric& metric) {
  return metric.is_counter() || metric.unit.ends_with("/s");
}

/// Compares two cells exactly, also past 2^53.
bool is_less(Type type, uint64_t one, uint64_t other);

/// Of samples with successive seqs and one layout, job and app, which all have rates or have none.
struct Rollup {
  struct Cell {
    uint64_t count = 0;  ///< Of the samples that have the value.
    uint64_t value = 0;  ///< The least if the metric is averaged, and otherwise the last.
    uint64_t most = 0;
    double sum = 0;
    double growth = 0;  ///< Of a counter; of a gauge that counts by its span, the integral.
    Nanos span{};       ///< In which that happened.

    /// For an averaged metric.
    void add(const Cell& other, Type type);
  };

  SetPtr set;  ///< With every row that any of the samples had.
  uint64_t first_seq = 0;
  uint64_t last_seq = 0;
  Nanos first_time{};
  Nanos last_time{};
  Nanos span{};  ///< Since the sample before the first, or 0 if they have no rates.
  std::string job_id;
  uint64_t app_id = 0;
  bool has_changing_rows = false;  ///< From one sample to the next, or to the first.
  std::vector<Cell> cells;

  uint64_t sample_count() const { return last_seq - first_seq + 1; }
  bool has_rates() const { return span > 0ns; }
};

/// Adds the pair's later sample to the rollups of its set, none of which spans a multiple of
/// rollup_step. It takes the samples in the order of time.
void roll_up(const SamplePair& pair, std::vector<Rollup>& rollups);

/// Joins, as far as that loses nothing else, the rollups of one set that lie in one longer step.
std::vector<Rollup> coarsened(const std::vector<Rollup>& rollups);

}  // namespace tessera::analysis
