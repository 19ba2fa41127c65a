#include "transport/alerts/node_rules.hpp"

#include "core/base/units.hpp"
#include "core/pipeline/health_table.hpp"

namespace tessera::alerts {
namespace {

using analysis::Alert;
using pipeline::Node;

const std::string& rule_name(size_t index) {
  static const std::string names[] = {"node_silent", "clock_wrong", "samples_lost"};
  return names[index];
}
enum Rule : uint8_t { node_silent, clock_wrong, samples_lost };

bool is_on(const AlertsConfig& config, Rule rule) {
  return std::ranges::count(config.disabled, rule_name(rule)) == 0;
}

bool any(const Alert& /*alert*/) {
  return true;
}

}  // namespace

NodeRules::NodeRules(pipeline::Pipeline& pipeline)
    : pipeline_(pipeline), config_(pipeline.config().alerts) {
  reconfigure();
}

void NodeRules::reconfigure() {
  tells_silence_ = is_on(config_, node_silent);
  tells_clocks_ = is_on(config_, clock_wrong);
  if (std::exchange(tells_losses_, is_on(config_, samples_lost))) return;
  // Only losses from now on count.
  for (const auto& [name, totals] : pipeline_.journal().ledger().totals()) {
    if (totals.lost > 0) lost_[name] = totals.lost;
  }
}

void NodeRules::judge(analysis::AlertBook& book, pipeline::Moment now) {
  // The nodes behind a dead relay were due at different times, and so fall silent one by one.
  Nanos spread{};
  pipeline_.latest().for_each_node([&](const std::string& name, const Node& node) {
    const bool is_late = now.steady - node.due > node.silent_after / 2;
    if (is_late && !node.is_local && !node.is_exempt && now.steady - node.due <= node.silent_after)
      spread = std::max(spread, node.interval + node.delay + 2s);
    if (is_late || node.clock.offset() != 0ns || !book.is_empty())
      judge_node(name, node, book, now.steady);
  });
  book.delay_group(rule_name(node_silent),
                   spread > 0ns ? std::min<Nanos>(spread, 2min) + config_.group_wait : 0ns);
  if (tells_losses_ && now.steady >= next_count_) judge_losses(book, now);
}

void NodeRules::judge_node(const std::string& name, const Node& node, analysis::AlertBook& book,
                           Nanos now) const {
  const Node::State state = node.state(now);
  if (state == Node::State::silent && tells_silence_) {
    // If the node last reported to a partner, that partner gets time to raise the alert first.
    const Nanos hold = node.has_moved ? config_.silent_after / 2 + 2 * config_.group_wait : 0ns;
    book.holds({.node = name,
                .rule = rule_name(node_silent),
                .severity = "critical",
                .message = "no sample has come for " + format_duration(now - node.last_heard)},
               hold, now);
  } else if (state == Node::State::exempt ||
             (state == Node::State::reporting && node.heard_since_start &&
              !node.is_overdue(now - node.silent_after / 2))) {
    book.clear(name, rule_name(node_silent), any, now);
  }
  if (state != Node::State::reporting || !node.heard_since_start) return;
  if (const Nanos offset = node.clock.offset(); offset != 0ns && tells_clocks_) {
    book.holds({.node = name,
                .rule = rule_name(clock_wrong),
                .severity = "warning",
                .message = fmt::format("its clock is {} {} the collector's",
                                       format_duration(std::chrono::abs(offset)),
                                       offset > 0ns ? "ahead of" : "behind")},
               std::min<Nanos>(config_.silent_after, 1min), now);
  } else {
    book.clear(name, rule_name(clock_wrong), any, now);
  }
}

/// Only reported losses count. A hole may be filled later, as after a failover.
void NodeRules::judge_losses(analysis::AlertBook& book, pipeline::Moment now) {
  const Nanos began = read_clock(CLOCK_THREAD_CPUTIME_ID);
  // A count can fall, when its epoch expires or its samples come by another route.
  auto before = std::exchange(lost_, {});
  for (const auto& [name, totals] : pipeline_.journal().ledger().totals()) {
    if (totals.lost == 0) continue;
    lost_[name] = totals.lost;
    if (before[name] < totals.lost) {
      book.holds(
          {.node = name,
           .rule = rule_name(samples_lost),
           .severity = "warning",
           .message = fmt::format("{} of its samples have been lost on their way", totals.lost),
           .baseline = now.wall.count()},
          0ns, now.steady);
    }
  }
  book.review(
      [&](const Alert& alert, Nanos /*seen*/) {
        const bool is_old = alert.rule == rule_name(samples_lost) &&
                            !pipeline::is_recent(Nanos(alert.baseline), now);
        return is_old ? analysis::AlertBook::Fate::end : analysis::AlertBook::Fate::keep;
      },
      now.steady);
  // Counting takes a look at every set, so it gets at most a thousandth of the time. That is
  // CPU time, or a moment's stall would put the next count off by minutes.
  const Nanos cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
  next_count_ = now.steady + std::min<Nanos>(1000 * cost, 5min);
}

}  // namespace tessera::alerts
