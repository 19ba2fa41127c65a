// The health set tessera_sinks: the stores and the forwarder.
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/pipeline/health.hpp"
#include "core/pipeline/health_table.hpp"

namespace tessera::pipeline {
namespace {

/// A sink counts as behind once it has not caught up for this long.
constexpr Nanos longest_lag = 1min;
/// A disk that will be full sooner than this counts as something wrong.
constexpr Nanos full_disk_notice = 7 * 24h;

struct SinkHealth {
  journal::Cursor::State cursor;
  uint64_t lag = 0;
  std::string_view state;
  bool ok = false;
  bool in_trouble = false;
  std::string detail;
};

const HealthTable<SinkHealth>& sinks_table() {
  using Row = const SinkHealth&;
  static const HealthTable<SinkHealth> table{
      "tessera_sinks",
      "sink",
      {
          {ok_metric(), &SinkHealth::ok},
          {state_metric(), &SinkHealth::state},
          {gauge("lag", "samples", "In the journal, and not yet kept or acknowledged"),
           &SinkHealth::lag},
          {counter("delivered", "samples", "Kept or acknowledged"),
           [](Row row) { return row.cursor.delivered; }},
          {counter("dropped", "samples", "Evicted or damaged before that"),
           [](Row row) { return row.cursor.dropped; }},
          {counter("rejected", "samples", "Of layouts that the store cannot hold"),
           [](Row row) { return row.cursor.rejected; }},
          {counter("evicted", "samples", "Deleted from the store before their time, to make room"),
           [](Row row) { return row.cursor.evicted; }},
          {gauge("full_in", "seconds", "Until the store's disk is full, as its data grows now"),
           [](Row row) { return in_seconds(row.cursor.full_in); }},
          {gauge("holds", "seconds", "How long a time of samples the store's disk has room for"),
           [](Row row) { return in_seconds(row.cursor.holds); }},
          {gauge("in_trouble", "", "1 if more is wrong than that its disk is filling"),
           &SinkHealth::in_trouble},
          {detail_metric(), &SinkHealth::detail},
      }};
  return table;
}

std::string in_days(Nanos time) {
  return time < 48h ? format_duration(time) : fmt::format("{} days", time / 24h);
}

SinkHealth assess(const journal::Cursor& cursor, Pipeline& pipeline, Moment now) {
  SinkHealth health{.cursor = cursor.state()};
  const journal::Cursor::State& state = health.cursor;
  // In this order, so that what is synced in between counts twice rather than not at all.
  const uint64_t unsynced = pipeline.journal().unpublished().entries;
  const uint64_t readable = pipeline.journal().segments().after(state.kept).entries;
  health.lag = unsynced + readable;
  const bool behind = readable > 0 && now.steady - state.last_caught_up >
                                          longest_lag + 2 * pipeline.config().forward.every;
  health.state = !state.fault.empty() ? "failing"
                 : !cursor.working()  ? "stuck"
                 : behind             ? "behind"
                                      : "working";
  const bool lately_lost = is_recent(state.last_loss, now);
  const bool filling = state.full_in && *state.full_in < full_disk_notice;
  health.in_trouble = health.state != "working" || lately_lost || !state.problem.empty();
  health.ok = !health.in_trouble && !filling;

  std::vector<std::string> details = {state.fault.empty() ? state.detail : state.fault,
                                      state.problem};
  if (lately_lost && state.dropped > 0) details.emplace_back("dropped samples");
  if (filling) details.push_back("its disk will be full in " + format_duration(*state.full_in));
  if (state.holds) details.push_back("its disk holds " + in_days(*state.holds) + " of samples");
  std::erase(details, "");
  health.detail = join(details, "; ");
  return health;
}

}  // namespace

Schema Health::sinks_schema() {
  return sinks_table().schema();
}

void Health::measure_sinks(Moment now) {
  const std::list<journal::Cursor>& cursors = pipeline_.journal().cursors();
  std::vector<std::string> names;
  names.reserve(cursors.size());
  for (const journal::Cursor& cursor : cursors) names.push_back(cursor.name());
  sinks_.begin(std::move(names));
  for (const journal::Cursor& cursor : cursors) {
    sinks_.put_next(sinks_table().values_of(assess(cursor, pipeline_, now)));
  }
}

}  // namespace tessera::pipeline
