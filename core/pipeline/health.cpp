#include "core/pipeline/health.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/installation.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/pipeline/health_table.hpp"

namespace tessera::pipeline {
namespace {

/// A daemon has this long after its start to get a sampler.
constexpr Nanos longest_without_samplers = 1min;
/// A collector has this long after its start to get a sample.
constexpr Nanos longest_without_samples = 5min;

struct DaemonHealth {
  const journal::Journal& journal;
  const ListenerStatus& listener;
  Latest::Summary total;
  Nanos uptime;
  std::string fault;
  std::string config_digest;
  std::string site_key_id;
};

const HealthTable<DaemonHealth>& daemon_table() {
  using Row = const DaemonHealth&;
  static const HealthTable<DaemonHealth> table{
      "tessera_daemon",
      "",
      {
          {ok_metric(), [](Row row) { return row.fault.empty(); }},
          {text("version", 32, "The release"), [](Row) { return version(); }},
          {gauge("uptime", "seconds", "Since the worker started"),
           [](Row row) { return row.uptime / 1s; }},
          {gauge("journal_size", "bytes", "Size of the journal"),
           [](Row row) { return row.journal.size(); }},
          {constant("journal_max_size", "bytes", "Limit on its size"),
           [](Row row) { return row.journal.max_size(); }},
          {gauge("journal_endurance", "seconds", "The outage that it would hold at this rate"),
           [](Row row) { return in_seconds(row.journal.endurance()); }},
          {constant("journal_damaged", "bytes", "Found damaged at the start"),
           [](Row row) { return row.journal.damaged_bytes(); }},
          {gauge("sets", "", "Sets with a latest value"), [](Row row) { return row.total.sets; }},
          {gauge("stale_sets", "", "Those whose next sample is overdue"),
           [](Row row) { return row.total.stale_sets; }},
          {counter("refused_connections", "", "Connections that never became peers"),
           [](Row row) { return row.listener.refused; }},
          {detail_metric(), &DaemonHealth::fault},
          {text("config", 8, "A digest of the configuration", Kind::gauge),
           &DaemonHealth::config_digest},
          {text("site_key", 16, "Names the site key that it dials with", Kind::gauge),
           &DaemonHealth::site_key_id},
      }};
  return table;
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

}  // namespace

Health::Health(const Producer& producer, Pipeline& pipeline, const host::Board& board)
    : pipeline_(pipeline),
      board_(board),
      daemon_(producer, daemon_table().schema()),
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
    if (table->has_news()) sets.push_back(table);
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
  std::vector<std::string> faults = {other_fault, listener.fault, daemon_fault(now, summaries)};
  std::erase(faults, "");
  daemon_.begin();
  daemon_.put_next(daemon_table().values_of({.journal = pipeline_.journal(),
                                             .listener = listener,
                                             .total = total,
                                             .uptime = now.steady - started_,
                                             .fault = join(faults, "; "),
                                             .config_digest = pipeline_.config().digest,
                                             .site_key_id = site_key_id_}));
}

std::string Health::daemon_fault(Moment now,
                                 const std::map<std::string, Latest::Summary>& summaries) {
  journal::Journal& journal = pipeline_.journal();
  if (!journal.fault().empty()) return journal.fault();
  if (journal.damaged_bytes() > 0 && now.steady - started_ < loss_counts_for) {
    return format_size(journal.damaged_bytes()) + " of the journal were damaged";
  }
  if (!pipeline_.config().collects) {
    const bool idle = samplers_.sample().set->row_count() == 0 &&
                      now.steady - started_ > longest_without_samplers;
    return idle ? "it neither samples nor collects" : "";
  }
  if (journal.cursors().empty() && !pipeline_.is_read_by_other_monitors()) {
    return "it listens, but neither stores nor forwards";
  }
  if (journal.nearly_full()) return "the journal is nearly full, so peers must wait";
  if (is_own_clock_wrong(now, summaries)) return "this machine's clock differs from most nodes'";
  const bool fresh = now.steady - started_ < longest_without_samples ||
                     std::any_of(
                         summaries.begin(), summaries.end(),
                         [&](const auto& entry) {
                           return entry.first != pipeline_.config().producer &&
                                  entry.second.stale_sets < entry.second.sets;
                         });
  return fresh ? "" : "it listens, but no samples are coming in";
}

}  // namespace tessera::pipeline
