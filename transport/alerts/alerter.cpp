#include "transport/alerts/alerter.hpp"

#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/pipeline/health_table.hpp"
#include "transport/alerts/saved_alerts.hpp"

namespace tessera::alerts {
namespace {

using analysis::Alert;
using Fate = analysis::AlertBook::Fate;
using Hurry = analysis::AlertBook::Hurry;

constexpr const char* saved_alerts_name = "/alerts";
constexpr size_t most_kept_schemas = 4096;
/// An alert ends if its node reports, but its rule has seen nothing for this long, as when its
/// sampler was removed.
constexpr Nanos longest_unseen = 3h;

const pipeline::HealthTable<Notice>& alerts_table() {
  using Row = const Notice&;
  static const pipeline::HealthTable<Notice> table{
      "tessera_alerts",
      "alert",
      {{text("severity", 8, "info, warning or critical", Kind::gauge),
        [](Row row) { return row.severity(); }},
       {text("rule", 48, "The rule's name", Kind::gauge), [](Row row) { return row.first().rule; }},
       {text("nodes", 64, "A host list", Kind::gauge), [](Row row) { return row.nodes(); }},
       {gauge("age", "seconds", "Since it began"),
        [](Row row) { return std::max(wall_now() - row.first().since, 0ns) / 1s; }},
       {text("message", 256, "What is wrong", Kind::gauge),
        [](Row row) { return row.message(); }}}};
  return table;
}

}  // namespace

Alerter::Alerter(transport::EventLoop& loop, pipeline::Pipeline& pipeline, const Producer& producer,
                 pipeline::Health& health, pipeline::EventLog& events,
                 const std::string& journal_dir, transport::Callback on_change)
    : pipeline_(pipeline),
      config_(pipeline.config().alerts),
      health_(health),
      events_(events),
      path_(journal_dir + saved_alerts_name),
      queue_path_(journal_dir + "/notices"),
      on_change_(std::move(on_change)),
      book_(config_.group_wait),
      rules_(analysis::make_builtin_rules(config_)),
      node_rules_(pipeline),
      delivery_(config_, pipeline.config().producer, queue_path_),
      table_(producer, alerts_table().schema()),
      timer_(loop, [this] { on_timer(); }) {
  for (const AlertRule& rule : config_.rules) rules_.push_back(analysis::make_site_rule(rule));
  try {
    if (path_exists(path_))
      book_.restore(decode_alerts(read_file(path_, size_t{1} << 30)), steady_now());
  } catch (const std::exception& cause) {
    log("cannot read {} ({}); alerts that were firing will be told again", path_, cause.what());
  }
  saved_version_ = book_.version();
  had_firing_ = !book_.firing(steady_now()).empty();
  pipeline.add_latest_observer(*this);
  pipeline.set_partner_state(this);
  timer_.set(0ns);
}

Alerter::~Alerter() {
  pipeline_.remove_latest_observer(*this);
  pipeline_.set_partner_state(nullptr);
}

void Alerter::reconfigure() {
  const AlertsConfig before = std::exchange(config_, pipeline_.config().alerts);
  analysis::SampleRules old = std::exchange(rules_, analysis::make_builtin_rules(config_));
  const size_t builtin_count = old.size() - before.rules.size();
  for (const auto& rule : rules_) {
    for (size_t index = 0; index < builtin_count; ++index) rule->take_over(*old[index]);
  }
  for (const AlertRule& rule : config_.rules) {
    if (const auto same = std::ranges::find(before.rules, rule); same != before.rules.end()) {
      rules_.push_back(std::move(old[builtin_count + (same - before.rules.begin())]));
    } else {
      rules_.push_back(analysis::make_site_rule(rule));
      book_.restart_holds(rule.name);
    }
  }
  rules_by_schema_.clear();
  book_.set_denied({});  // its rule may be off now
  book_.set_group_wait(config_.group_wait);
  node_rules_.reconfigure();
  if (!have_same_receivers(config_, before)) {
    Delivery replaced =
        std::exchange(delivery_, Delivery(config_, pipeline_.config().producer, queue_path_));
    delivery_.take_over(std::move(replaced));
  }
  is_finishing_ = false;
  timer_.set(next_judging_ = 0ns);
}

void Alerter::latest_changed(const Sample& sample, Nanos stale_at, Nanos now) {
  // What a backlog says of the past is no cause for an alert now.
  if (stale_at <= now) return;
  if (rules_by_schema_.size() >= most_kept_schemas) rules_by_schema_.clear();
  const auto [entry, is_new] = rules_by_schema_.try_emplace(sample.set->schema);
  for (size_t index = 0; is_new && index < rules_.size(); ++index) {
    if (rules_[index]->reads(*sample.set->schema)) entry->second.push_back(rules_[index].get());
  }
  if (entry->second.empty()) return;
  // A backlog that fits in one frame is not marked as one, so only its stamps give it away.
  const pipeline::Node* node = pipeline_.latest().find_node(sample.set->producer.name);
  if (node != nullptr && !node->is_local &&
      node->lateness > stale_at - now + pipeline::NodeClock::tolerance) {
    return;
  }
  longest_wait_ = std::max(longest_wait_, stale_at - now);
  for (analysis::SampleRule* rule : entry->second) rule->see(sample, stale_at, book_, now);
}

std::string Alerter::state_for_partners() const {
  const std::vector<Alert> told = book_.for_partners();
  return told.empty() ? "" : encode_alerts(told);
}

void Alerter::take_partner_state(const std::string& partner, std::string_view state) {
  book_.take_from_partner(partner, state.empty() ? std::vector<Alert>() : decode_alerts(state),
                          steady_now());
}

void Alerter::on_timer() {
  const auto now = pipeline::Moment::now();
  if (!is_finishing_ && now.steady >= next_judging_) {
    judge(now);
    next_judging_ = now.steady + std::clamp<Nanos>(config_.silent_after / 12, 200ms, 5s);
  }
  delivery_.advance(now.steady);
  timer_.set(delivery_.is_busy() || is_finishing_ ? 20ms : next_judging_ - now.steady);
}

void Alerter::judge(pipeline::Moment now) {
  latest_changed(health_.sinks_now(), now.steady + pipeline::HealthSet::interval, now.steady);
  node_rules_.judge(book_, now);
  for (const auto& rule : rules_) rule->tick(book_, now.steady);
  book_.review([&](const Alert& alert, Nanos seen) { return fate_of(alert, seen, now.steady); },
               now.steady);
  tell(book_.take_notices(now.steady, now.wall), now.steady);
  publish_firing(now);
}

/// Readers of a store learn from this set what is firing. An empty one says that nothing is.
void Alerter::publish_firing(pipeline::Moment now) {
  const std::pair state(book_.version(), now.wall / pipeline::HealthSet::interval);
  if (state == published_ || !pipeline_.journal().fault().empty()) return;
  const Sample& firing = measure();
  published_ = state;
  if (!std::exchange(had_firing_, firing.set->row_count() > 0) && !had_firing_) return;
  pipeline_.take(firing, {.delay = pipeline_.config().forward.every, .local = true}, now);
  table_.published();
  pipeline_.journal().flush();
  if (had_firing_) return;
  // No further sample is due, so the set must not count as stale.
  pipeline_.latest().forget_sets(
      now, [&](const SetInfo& set) { return set.epoch == firing.set->epoch; });
}

Fate Alerter::fate_of(const Alert& alert, Nanos seen, Nanos now) {
  const bool is_builtin = std::ranges::count(analysis::builtin_rules, alert.rule) > 0;
  if (is_builtin ? std::ranges::count(config_.disabled, alert.rule) > 0
                 : std::ranges::count(config_.rules, alert.rule, &AlertRule::name) == 0) {
    return Fate::end;
  }
  if (std::ranges::any_of(rules_, [&](const auto& rule) { return rule->disowns(alert); }))
    return Fate::end;
  if (alert.is_about_job()) return analysis::AlertBook::fate_of_job(now - seen);
  const pipeline::Node* node = pipeline_.latest().find_node(alert.node);
  if (node == nullptr) return Fate::end;
  const pipeline::Node::State state = node->state(now);
  if (state == pipeline::Node::State::moved) return Fate::hand_over;
  if (state == pipeline::Node::State::exempt) return Fate::end;
  if (state == pipeline::Node::State::silent || now < node->backlog_until) return Fate::wait;
  const bool is_abandoned =
      !alert.set.empty() && now - seen > std::max(longest_unseen, longest_wait_);
  return is_abandoned ? Fate::end : Fate::keep;
}

/// A node's alert also ends if it is made exempt, or the rule is turned off or given more time.
void Alerter::set_apart_still_silent(std::vector<Notice>& notices, Nanos now) {
  const auto is_back = [&](const Alert& alert) {
    const pipeline::Node* node = pipeline_.latest().find_node(alert.node);
    return node != nullptr &&
           (node->state(now) == pipeline::Node::State::moved || !node->is_overdue(now) ||
            now - node->last_heard < wall_now() - alert.since);
  };
  for (size_t index = notices.size(); index-- > 0;) {
    Notice& notice = notices[index];
    if (!notice.has_ended || notice.is_forgotten || notice.first().rule != "node_silent") continue;
    const auto silent = std::ranges::stable_partition(notice.alerts, is_back);
    Notice unwatched{
        .alerts = {silent.begin(), silent.end()}, .has_ended = true, .is_unwatched = true};
    notice.alerts.erase(silent.begin(), silent.end());
    notices.push_back(std::move(unwatched));
  }
  std::erase_if(notices, [](const Notice& notice) { return notice.alerts.empty(); });
}

void Alerter::tell(std::vector<Notice> notices, Nanos now) {
  set_apart_still_silent(notices, now);
  for (const Notice& notice : notices) {
    events_.add(
        {notice.kind(), notice.severity(), notice.nodes(), notice.message(), notice.job_id()});
    for (const Alert& alert : notice.alerts) {
      if (!notice.has_ended || pipeline_.latest().find_node(alert.node) != nullptr) continue;
      for (const auto& rule : rules_) rule->forget_node(alert.node);
    }
  }
  if (!notices.empty()) pipeline_.journal().flush();
  delivery_.update(notices, book_.firing(now));
  if (book_.version() != saved_version_) save();
}

void Alerter::save() try {
  if (save_fault_.empty()) on_change_();
  replace_file(path_, encode_alerts(book_.told()), true);
  saved_version_ = book_.version();
  save_fault_.clear();
} catch (const std::system_error& error) {
  save_fault_ = fmt::format("{}; a restart would repeat alerts", error.what());
}

void Alerter::forget(const std::vector<std::string>& nodes) {
  const Nanos now = steady_now();
  tell(book_.take_notices(now, wall_now(), Hurry::ends), now);
  for (const std::string& node : nodes) {
    for (const auto& rule : rules_) rule->forget_node(node);
  }
  book_.review(
      [&](const Alert& alert, Nanos /*seen*/) {
        return std::ranges::binary_search(nodes, alert.node) ? Fate::end : Fate::keep;
      },
      now);
  // The notices are sent at once, since a node that still sends would start its alerts again.
  std::vector<Notice> notices = book_.take_notices(now, wall_now(), Hurry::ends);
  for (Notice& notice : notices) notice.is_forgotten = notice.has_ended;
  tell(std::move(notices), now);
  timer_.set(0ns);
}

void Alerter::finish() {
  is_finishing_ = true;
  // The end of a brief alert is due only once its start has been told.
  for (const Hurry hurry : {Hurry::all, Hurry::ends})
    tell(book_.take_notices(steady_now(), wall_now(), hurry), steady_now());
  timer_.set(0ns);
}

void Alerter::end_all() {
  const auto now = pipeline::Moment::now();
  book_.end_all(now.steady);
  tell(book_.take_notices(now.steady, now.wall, Hurry::ends), now.steady);
  publish_firing(now);
  unlink(path_.c_str());
}

bool Alerter::has_run_in(const std::string& journal_dir) {
  return path_exists(journal_dir + saved_alerts_name);
}

const Sample& Alerter::measure() {
  std::vector<Notice> groups = book_.firing(steady_now());
  std::ranges::stable_sort(groups, {}, [](const Notice& group) {
    return std::pair(group.severity() != "critical", -group.first().since);
  });
  std::vector<std::string> labels;
  labels.reserve(groups.size());
  while (labels.size() < groups.size()) labels.push_back(std::to_string(labels.size() + 1));
  table_.begin(std::move(labels));
  for (const Notice& group : groups) table_.put_next(alerts_table().values_of(group));
  return table_.sample();
}

std::string Alerter::fault() const {
  std::vector<std::string> faults = {delivery_.fault(), save_fault_};
  for (const auto& rule : rules_) faults.push_back(rule->fault());
  std::erase(faults, "");
  return join(faults, "; ");
}

}  // namespace tessera::alerts
