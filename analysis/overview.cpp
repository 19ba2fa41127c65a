#include "analysis/overview.hpp"

#include <charconv>

#include "analysis/coverage.hpp"
#include "analysis/epoch_runs.hpp"
#include "analysis/figures.hpp"
#include "analysis/rates.hpp"

namespace tessera::analysis {
namespace {

/// How far one epoch of a node's set has been read.
struct EpochState {
  struct Run {
    std::optional<Nanos> chosen;  ///< The time of the last sample that was asked for.
    Sample held;                  ///< The last that came.
  };

  Run& run_of(uint64_t seq) { return runs[parts.run_of(seq)]; }
  bool ends_run(uint64_t seq) const { return seq == last_seq || parts.run_of(seq + 1) == seq + 1; }

  Coverage coverage;
  EpochRuns parts;
  std::map<uint64_t, Run> runs;  ///< By their first seq.
  uint64_t last_seq = 0;
  std::optional<Nanos> last_taken;
};

}  // namespace

void read_overview(Reader& store, const Selection& selection, std::optional<Axis> thinned_to,
                   const TakeSpan& take, const std::function<void(double)>& progress) {
  std::map<std::tuple<std::string, std::string, uint64_t>, EpochState> epochs;
  const auto state_of = [&](const SampleHead& head) -> EpochState& {
    uint64_t epoch = 0;
    std::from_chars(head.epoch.begin(), head.epoch.end(), epoch, 16);
    return epochs[{std::string(head.producer), std::string(head.set), epoch}];
  };
  const auto see = [&](const SampleHead& head) {
    EpochState& state = state_of(head);
    state.coverage.see(head.time);
    state.parts.see(head.seq, head.time);
    state.last_seq = std::max(state.last_seq, head.seq);
    return false;
  };
  Selection heads = selection;
  if (heads.rows.empty()) heads.metrics = no_metrics();
  store.read(heads,
             {[](Sample&) { return true; }, see, [&](double share) { progress(share / 2); }});
  for (auto& [identity, state] : epochs) {
    state.coverage.finish();
    state.parts.finish();
  }

  const auto choose = [&](const SampleHead& head) {
    EpochState& state = state_of(head);
    std::optional<Nanos>& chosen = state.run_of(head.seq).chosen;
    const bool wanted = !thinned_to || !chosen ||
                        thinned_to->column_of(head.time) != thinned_to->column_of(*chosen) ||
                        state.coverage.has_gap(*chosen, head.time) || state.ends_run(head.seq);
    if (wanted) chosen = head.time;
    return wanted;
  };
  CounterMarker counters;
  Rates rates(UnknownRates::marked);
  const auto take_sample = [&](Sample& sample) {
    counters.mark(sample);
    EpochState& state = epochs[{sample.set->producer.name, sample.set->name, sample.set->epoch}];
    const auto reaches = [&](Nanos from) { return !state.coverage.has_gap(from, sample.time); };
    Sample& held = state.run_of(sample.seq).held;
    const std::optional<Sample> known =
        held.set && reaches(held.time) ? rates.between(held, sample) : std::nullopt;
    if (known) {
      take(*known, held.time);
    } else {
      take(rates.without_rates(sample),
           state.last_taken && reaches(*state.last_taken) ? *state.last_taken : sample.time);
    }
    state.last_taken = sample.time;
    held = state.ends_run(sample.seq) ? Sample() : std::move(sample);
    return true;
  };
  store.read(selection, {take_sample, choose, [&](double share) { progress((1 + share) / 2); }});
}

}  // namespace tessera::analysis
