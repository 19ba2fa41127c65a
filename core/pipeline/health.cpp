#include "core/pipeline/health.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/installation.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::pipeline {
namespace {

/// A loss counts as something wrong for this long. Its total stays.
constexpr Nanos remembered = 1h;
constexpr Nanos longest_delay = 5s;
constexpr Nanos longest_lag = 1min;
constexpr Nanos longest_silence = 5min;
/// A disk that will be full sooner than this counts as something wrong.
constexpr Nanos full_disk_notice = 7 * 24h;

Metric ok() {
  return gauge("ok", "", "0 if something is wrong");
}

Metric detail() {
  return text("detail", 384, "What is wrong, or worth knowing", Kind::gauge);
}

Schema daemon_schema() {
  return {"tessera_daemon",
          {ok(), text("version", 32, "The release"),
           gauge("uptime", "seconds", "Since the worker started"),
           gauge("journal_size", "bytes", "Size of the journal"),
           constant("journal_max_size", "bytes", "Limit on its size"),
           gauge("journal_endurance", "seconds", "The outage that it would hold at this rate"),
           constant("journal_damaged", "bytes", "Found damaged at the start"),
           gauge("sets", "", "Sets with a latest value"),
           gauge("stale_sets", "", "Those whose next sample is overdue"),
           counter("refused_connections", "", "Connections that never became peers"), detail()}};
}

Schema samplers_schema() {
  return {
      "tessera_samplers",
      {},
      "sampler",
      {ok(), text("plugin", 32, "The plugin's name"), text("state", 16, "State", Kind::gauge),
       gauge("pid", code_unit, "Its host process"), gauge("isolated", "", "1 in a host of its own"),
       counter("rounds", "", "Rounds sampled"), counter("errors", "", "Calls that failed"),
       counter("missed_ticks", "", "Ticks that went by while its host was late or busy"),
       counter("dropped", "samples", "Taken while the journal could not take them"),
       counter("faults", "", "Crashes, hangs and leaks"),
       counter("busy", "nanoseconds", "Time in the plugin's code"),
       gauge("cost", "microseconds", "That time for each round", Type::f64), detail()}};
}

Schema sinks_schema() {
  return {"tessera_sinks",
          {},
          "sink",
          {ok(), text("state", 16, "State", Kind::gauge),
           gauge("lag", "samples", "In the journal, and not yet kept or acknowledged"),
           counter("delivered", "samples", "Kept or acknowledged"),
           counter("dropped", "samples", "Evicted or damaged before that"),
           counter("rejected", "samples", "Of layouts that the store cannot hold"),
           counter("evicted", "samples", "Deleted from the store before their time, to make room"),
           gauge("full_in", "seconds", "Until the store's disk is full, as its data grows now"),
           detail()}};
}

Schema peers_schema() {
  return {"tessera_peers",
          {},
          "peer",
          {text("address", 48, "Where it last connected from", Kind::gauge),
           gauge("connections", "", "Open now"),
           gauge("last_contact", "seconds", "Since it was last heard"),
           gauge("clock_skew", "milliseconds", "Its clock less this daemon's", Type::s64),
           counter("samples", "samples", "New samples from it"),
           counter("repeats", "samples", "Samples from it that were already held")}};
}

Schema sources_schema() {
  return {"tessera_sources",
          {},
          "source",
          {ok(), text("state", 16, "State", Kind::gauge), gauge("sets", "", "Sets being read"),
           counter("samples", "samples", "New samples from it"),
           counter("skipped", "", "Reads that met a sample half written, or could not be made"),
           detail()}};
}

Schema producers_schema() {
  return {"tessera_producers",
          {},
          "node",
          {ok(), gauge("sets", "", "Sets with a latest value"),
           gauge("stale_sets", "", "Those whose next sample is overdue"),
           gauge("missing", "samples", "Not here, though later ones are"),
           gauge("lost", "samples", "Not here, and reported dropped on their way"),
           gauge("name_clash", "", "1 if two daemons publish under this name"),
           text("state", 16, "reporting, moved, silent or exempt", Kind::gauge),
           gauge("silence", "seconds", "Since its last sample, unless it is reporting"),
           gauge("clock_offset", "seconds", "Its clock less this daemon's, if that is far off",
                 Type::s64),
           gauge("load", "", "Values a second, by the sizes and intervals of its sets"),
           gauge("slowed", "", "1 if it is held to its share, and so falls behind")}};
}

/// The wall clock may have been wrong at either time, so a time in the future does not last.
bool is_lately(Nanos then, Moment now) {
  return then != 0ns && std::chrono::abs(now.wall - then) < remembered;
}

/// If most nodes disagree with this machine's clock, and in the same way, it is the wrong one.
bool is_own_clock_wrong(Moment now, const std::map<std::string, Latest::Summary>& summaries) {
  size_t nodes = 0;
  int64_t ahead = 0;
  for (const auto& [name, summary] : summaries) {
    const Node& node = *summary.node;
    if (node.is_local || node.state(now.steady) != Node::State::reporting) continue;
    ++nodes;
    ahead += node.clock.offset() > 0ns ? 1 : node.clock.offset() < 0ns ? -1 : 0;
  }
  return nodes >= 3 && 2 * static_cast<size_t>(std::abs(ahead)) > nodes;
}

std::optional<int64_t> only_if(bool condition, int64_t value) {
  return condition ? std::optional(value) : std::nullopt;
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace

Health::Health(const Producer& producer, Pipeline& pipeline, const host::Board& board)
    : pipeline_(pipeline),
      board_(board),
      daemon_(producer, daemon_schema()),
      samplers_(producer, samplers_schema()),
      sinks_(producer, sinks_schema()),
      peers_(producer, peers_schema()),
      sources_(producer, sources_schema()),
      producers_(producer, producers_schema()) {}

std::vector<HealthSet*> Health::measure(const worker::Roster& roster,
                                        const ListenerStatus& listener,
                                        const std::vector<SourceStatus>& sources,
                                        const std::string& fault) {
  const Moment now = Moment::now();
  const auto summaries = pipeline_.latest().summaries(now);
  measure_samplers(now, roster);
  measure_daemon(now, listener, summaries, fault);
  measure_sinks(now);
  measure_peers(now, listener);
  measure_sources(sources);
  measure_producers(now, summaries);

  std::vector<HealthSet*> sets = {&daemon_};
  for (HealthSet* table : {&samplers_, &sinks_, &peers_, &sources_, &producers_}) {
    if (table->sample().set->row_count() > 0) sets.push_back(table);
  }
  return sets;
}

void Health::measure_daemon(Moment now, const ListenerStatus& listener,
                            const std::map<std::string, Latest::Summary>& summaries,
                            const std::string& other_fault) {
  Latest::Summary total;
  for (const auto& [producer, summary] : summaries) {
    total.sets += summary.sets;
    total.stale_sets += summary.stale_sets;
  }
  const journal::Journal& journal = pipeline_.journal();
  const std::optional<Nanos> endurance = journal.endurance();
  std::vector<std::string> faults = {other_fault, listener.fault, daemon_fault(now, summaries)};
  std::erase(faults, "");
  const std::string fault = join(faults, "; ");
  daemon_.begin();
  daemon_.fill(fault.empty(), version(), (now.steady - started_) / 1s, journal.size(),
               journal.max_size(), endurance ? std::optional(*endurance / 1s) : std::nullopt,
               journal.damaged_bytes(), total.sets, total.stale_sets, listener.refused, fault);
}

std::string Health::daemon_fault(Moment now,
                                 const std::map<std::string, Latest::Summary>& summaries) {
  journal::Journal& journal = pipeline_.journal();
  if (!journal.fault().empty()) return journal.fault();
  if (journal.damaged_bytes() > 0 && now.steady - started_ < remembered) {
    return format_size(journal.damaged_bytes()) + " of the journal were damaged";
  }
  if (!pipeline_.config().collects) {
    const bool idle =
        samplers_.sample().set->row_count() == 0 && now.steady - started_ > longest_lag;
    return idle ? "it neither samples nor collects" : "";
  }
  if (journal.cursors().empty() && !pipeline_.is_served) {
    return "it listens, but neither stores nor forwards";
  }
  if (journal.nearly_full()) return "the journal is nearly full, so peers must wait";
  if (is_own_clock_wrong(now, summaries)) return "this machine's clock differs from most nodes'";
  const bool fresh = now.steady - started_ < longest_silence ||
                     std::any_of(
                         summaries.begin(), summaries.end(),
                         [&](const auto& entry) {
                           return entry.first != pipeline_.config().producer &&
                                  entry.second.stale_sets < entry.second.sets;
                         });
  return fresh ? "" : "it listens, but no samples are coming in";
}

void Health::measure_samplers(Moment now, const worker::Roster& roster) {
  std::vector<std::string> names;
  names.reserve(roster.samplers.size());
  for (const worker::SamplerStatus& sampler : roster.samplers) names.push_back(sampler.name);
  samplers_.begin(std::move(names));
  for (const worker::SamplerStatus& sampler : roster.samplers) {
    const host::Slot& slot = board_.slot(sampler.slot);
    const bool troubled =
        sampler.state >= host::State::failing && sampler.state != host::State::closed;
    const bool paused = sampler.state == host::State::paused;
    const bool on_probation = !paused && now.steady < sampler.on_probation_until;
    // The watchdog acts only after a sampler's timeout, which a site may have made long.
    const Nanos due_at(std::clamp<int64_t>(slot.due_at, 0, now.steady.count()));
    const bool late = !troubled && due_at > 0ns && now.steady - due_at > longest_delay;
    std::string detail = sampler.detail;
    if (detail.empty() && sampler.faults > 0) detail = "last fault: " + sampler.last_fault;
    if (late) {
      detail = (slot.busy_since != 0 ? "its sample has taken " : "its host has kept it waiting ") +
               format_duration(now.steady - due_at);
    }
    const uint64_t rounds = slot.rounds;
    // Some find that their hardware is missing only when they first read it.
    if (detail.empty() && rounds == 0 && sampler.state == host::State::running)
      detail = "no sample yet";
    const uint64_t busy = slot.busy_ns;
    std::optional<double> cost;
    if (rounds > 0) cost = static_cast<double>(uint64_t{busy / rounds / 100}) / 10;
    samplers_.fill_next_row(!troubled && !on_probation && !late, sampler.plugin,
                            name_of(sampler.state),
                            sampler.pid != 0 ? std::optional(sampler.pid) : std::nullopt,
                            sampler.isolated, rounds, slot.errors.load(), slot.missed_ticks.load(),
                            slot.dropped.load(), sampler.faults, busy, cost, detail);
  }
}

void Health::measure_sinks(Moment now) {
  journal::Journal& journal = pipeline_.journal();
  std::vector<std::string> names;
  for (const journal::Cursor& cursor : journal.cursors()) names.push_back(cursor.name());
  sinks_.begin(std::move(names));
  for (const journal::Cursor& cursor : journal.cursors()) {
    const journal::Cursor::State state = cursor.state();
    const uint64_t lag = journal.shelf().after(state.kept).entries;
    const bool behind = lag > 0 && now.steady - state.last_caught_up >
                                       longest_lag + 2 * pipeline_.config().forward.every;
    const bool lately_lost = is_lately(state.last_loss, now);
    const std::string_view name = !state.fault.empty() ? "failing"
                                  : !cursor.working()  ? "stuck"
                                  : behind             ? "behind"
                                                       : "working";
    const bool filling = state.full_in && *state.full_in < full_disk_notice;
    std::vector<std::string> details = {state.fault.empty() ? state.detail : state.fault,
                                        state.problem};
    if (lately_lost && state.dropped > 0) details.emplace_back("dropped samples");
    if (filling) details.push_back("its disk will be full in " + format_duration(*state.full_in));
    std::erase(details, "");
    sinks_.fill_next_row(name == "working" && !lately_lost && !filling && state.problem.empty(),
                         name, lag, state.delivered, state.dropped, state.rejected, state.evicted,
                         state.full_in ? std::optional(*state.full_in / 1s) : std::nullopt,
                         join(details, "; "));
  }
}

void Health::measure_peers(Moment now, const ListenerStatus& listener) {
  peers_.begin(keys_of(listener.peers));
  for (const auto& [name, peer] : listener.peers) {
    peers_.fill_next_row(peer.address, peer.connections, (now.steady - peer.last_contact) / 1s,
                         peer.clock_skew / 1ms, peer.samples, peer.repeats);
  }
}

void Health::measure_sources(const std::vector<SourceStatus>& sources) {
  std::vector<std::string> names;
  names.reserve(sources.size());
  for (const SourceStatus& source : sources) names.push_back(source.name);
  sources_.begin(std::move(names));
  for (const SourceStatus& source : sources) {
    sources_.fill_next_row(source.fault.empty(), source.connected ? "connected" : "dialling",
                           source.sets, source.samples, source.skipped, source.fault);
  }
}

void Health::measure_producers(Moment now,
                               const std::map<std::string, Latest::Summary>& summaries) {
  auto all_totals = pipeline_.journal().ledger().totals();
  for (const auto& [name, summary] : summaries) {
    if (!summary.node->is_local) all_totals.try_emplace(name);
  }
  producers_.begin(keys_of(all_totals));
  // A relay sees holes whenever its nodes use another relay for a time.
  const bool is_last_stop = pipeline_.config().forward.to.empty();
  const Node unknown;
  for (const auto& [name, totals] : all_totals) {
    const auto found = summaries.find(name);
    const bool is_known = found != summaries.end();
    const Latest::Summary summary = is_known ? found->second : Latest::Summary{&unknown};
    const Node& node = *summary.node;
    const Node::State state = is_known ? node.state(now.steady) : Node::State::reporting;
    const bool reports = state == Node::State::reporting;
    const bool has_gap = totals.lost > 0 || (is_last_stop && totals.missing > 0);
    const bool clashes = node.name_clash.is_going_on(now.steady);
    const bool wrong_clock = reports && node.clock.offset() != 0ns;
    const bool slowed = node.is_slowed(now.steady);
    const bool ok = !clashes && !(has_gap && is_lately(totals.last_gap, now)) &&
                    state != Node::State::silent && !wrong_clock && !slowed;
    producers_.fill_next_row(
        ok, summary.sets, summary.stale_sets, totals.missing, totals.lost, clashes,
        is_known ? name_of(state) : "",
        only_if(!reports && state != Node::State::moved, (now.steady - node.last_heard) / 1s),
        only_if(wrong_clock, node.clock.offset() / 1s),
        only_if(summary.sets > 0, std::llround(node.load)), slowed);
  }
}

}  // namespace tessera::pipeline
