// The health sets about other machines: tessera_peers, tessera_sources and tessera_producers.
#include <cmath>

#include "core/pipeline/health.hpp"
#include "core/pipeline/health_table.hpp"

namespace tessera::pipeline {
namespace {

struct PeerHealth {
  const PeerStatus& peer;
  Nanos now;
};

const HealthTable<PeerHealth>& peers_table() {
  using Row = const PeerHealth&;
  static const HealthTable<PeerHealth> table{
      "tessera_peers",
      "peer",
      {
          {text("address", 48, "Where it last connected from", Kind::gauge),
           [](Row row) { return row.peer.address; }},
          {gauge("connections", "", "Open now"), [](Row row) { return row.peer.connections; }},
          {gauge("last_contact", "seconds", "Since it was last heard"),
           [](Row row) { return (row.now - row.peer.last_contact) / 1s; }},
          {gauge("clock_skew", "milliseconds", "Its clock less this daemon's", Type::s64),
           [](Row row) { return row.peer.clock_skew / 1ms; }},
          {counter("samples", "samples", "New samples from it"),
           [](Row row) { return row.peer.samples; }},
          {counter("repeats", "samples", "Samples from it that were already held"),
           [](Row row) { return row.peer.repeats; }},
          {counter("refused", "samples", "Samples that its key may not publish"),
           [](Row row) { return row.peer.refused; }},
      }};
  return table;
}

const HealthTable<SourceStatus>& sources_table() {
  using Row = const SourceStatus&;
  static const HealthTable<SourceStatus> table{
      "tessera_sources",
      "source",
      {
          {ok_metric(), [](Row row) { return row.fault.empty(); }},
          {state_metric(), [](Row row) { return row.connected ? "connected" : "dialling"; }},
          {gauge("sets", "", "Sets being read"), &SourceStatus::sets},
          {counter("samples", "samples", "New samples from it"), &SourceStatus::samples},
          {counter("skipped", "", "Reads that met a sample half written, or could not be made"),
           &SourceStatus::skipped},
          {detail_metric(), &SourceStatus::fault},
      }};
  return table;
}

struct ProducerHealth {
  Latest::Summary summary;
  journal::Ledger::Totals totals;
  std::optional<Node::State> state;  ///< Absent if only the ledger knows the node.
  bool has_recent_gap = false;
  Nanos now;

  const Node& node() const { return *summary.node; }
  bool is_quiet() const { return state == Node::State::silent || state == Node::State::exempt; }
  bool has_name_clash() const { return node().name_clash.is_going_on(now); }
  bool has_wrong_clock() const {
    return state == Node::State::reporting && node().clock.offset() != 0ns;
  }
  bool is_slowed() const { return node().is_slowed(now); }
  bool is_ok() const {
    return !has_name_clash() && !has_recent_gap && state != Node::State::silent &&
           !has_wrong_clock() && !is_slowed();
  }
};

const HealthTable<ProducerHealth>& producers_table() {
  using Row = const ProducerHealth&;
  static const HealthTable<ProducerHealth> table{
      "tessera_producers",
      "node",
      {
          {ok_metric(), &ProducerHealth::is_ok},
          {gauge("sets", "", "Sets with a latest value"), [](Row row) { return row.summary.sets; }},
          {gauge("stale_sets", "", "Those whose next sample is overdue"),
           [](Row row) { return row.summary.stale_sets; }},
          {gauge("missing", "samples", "Not here or at a partner, though later ones are"),
           [](Row row) { return row.totals.missing; }},
          {gauge("lost", "samples", "Not here, and reported dropped on their way"),
           [](Row row) { return row.totals.lost; }},
          {gauge("name_clash", "", "1 if two daemons publish under this name"),
           &ProducerHealth::has_name_clash},
          {text("state", 16, "reporting, moved, silent or exempt", Kind::gauge),
           [](Row row) { return row.state ? name_of(*row.state) : ""; }},
          {gauge("silence", "seconds", "Since its last sample, if it is silent or exempt"),
           [](Row row) { return only_if(row.is_quiet(), (row.now - row.node().last_heard) / 1s); }},
          {gauge("clock_offset", "seconds", "Its clock less this daemon's, if that is far off",
                 Type::s64),
           [](Row row) { return only_if(row.has_wrong_clock(), row.node().clock.offset() / 1s); }},
          {gauge("load", "", "Values a second, by the sizes and intervals of its sets"),
           [](Row row) { return only_if(row.summary.sets > 0, std::llround(row.node().load)); }},
          {gauge("slowed", "", "1 if it is held to its share, and so falls behind"),
           &ProducerHealth::is_slowed},
          {gauge("at_partner", "samples", "Not here, but a partner has them"),
           [](Row row) { return row.totals.at_partner; }},
          {gauge("unconfirmed", "samples", "Not here, and a partner has yet to say if it has them"),
           [](Row row) { return row.totals.unconfirmed; }},
      }};
  return table;
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace

Schema Health::peers_schema() {
  return peers_table().schema();
}

void Health::measure_peers(Moment now, const ListenerStatus& listener) {
  peers_.begin(keys_of(listener.peers));
  for (const auto& [name, peer] : listener.peers) {
    peers_.put_next(peers_table().values_of({peer, now.steady}));
  }
}

Schema Health::sources_schema() {
  return sources_table().schema();
}

void Health::measure_sources(const std::vector<SourceStatus>& sources) {
  std::vector<std::string> names;
  names.reserve(sources.size());
  for (const SourceStatus& source : sources) names.push_back(source.name);
  sources_.begin(std::move(names));
  for (const SourceStatus& source : sources) sources_.put_next(sources_table().values_of(source));
}

Schema Health::producers_schema() {
  return producers_table().schema();
}

void Health::measure_producers(Moment now,
                               const std::map<std::string, Latest::Summary>& summaries) {
  auto all_totals = pipeline_.journal().ledger().totals(!pipeline_.config().partners.empty());
  for (const auto& [name, summary] : summaries) {
    if (!summary.node->is_local) all_totals.try_emplace(name);
  }
  producers_.begin(keys_of(all_totals));
  // A relay sees holes whenever its nodes use another relay for a time.
  const bool is_last_stop = pipeline_.config().forward.to.empty();
  const Node unknown;
  for (const auto& [name, totals] : all_totals) {
    const bool has_gap = totals.lost > 0 || (is_last_stop && totals.missing > 0);
    ProducerHealth health{.summary = {&unknown},
                          .totals = totals,
                          .has_recent_gap = has_gap && is_recent(totals.last_gap, now),
                          .now = now.steady};
    if (const auto found = summaries.find(name); found != summaries.end()) {
      health.summary = found->second;
      health.state = health.node().state(now.steady);
    }
    producers_.put_next(producers_table().values_of(health));
  }
}

}  // namespace tessera::pipeline
