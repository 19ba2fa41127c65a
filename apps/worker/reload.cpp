// The parts of a worker that a reload can replace. Only those whose settings changed are touched.
#include "apps/worker/worker.hpp"
#include "core/base/pack.hpp"
#include "transport/key_derivation.hpp"

namespace tessera::worker {

void Worker::start_forwarder() {
  if (!pipeline_.config().forward.to.empty()) forwarder_.emplace(loop_, tls_context_, pipeline_);
}

void Worker::start_partners() {
  const auto former = std::exchange(partners_, {});
  const size_t count = pipeline_.config().partners.size();
  transport::HoleSearch& holes = hole_search_.emplace(pipeline_.journal().ledger(), count);
  for (size_t number = 0; number < count; ++number) {
    auto& partner = partners_.emplace_back(loop_, tls_context_, pipeline_, holes, number);
    for (const transport::Partner& one : former) partner.take_over(one);
  }
}

void Worker::start_alerter() {
  const bool is_enabled = pipeline_.config().alerts.is_enabled;
  if (alerter_) return is_enabled ? alerter_->reconfigure() : alerter_.reset();
  if (!is_enabled && !alerts::Alerter::has_run_in(journal_dir_)) return;
  alerter_.emplace(loop_, pipeline_, producer_, health_, events_, journal_dir_, [this] {
    for (transport::Partner& partner : partners_) partner.tell_soon();
  });
  // Alerts were turned off while no worker ran, and those that were firing must still end.
  if (!is_enabled) finish_alerter();
}

void Worker::finish_alerter() {
  are_alerts_changing_ = true;
  alerter_->finish();
  if (!pipeline_.config().alerts.is_enabled) alerter_->end_all();
  reloading_.set(10ms);
}

void Worker::use_keys() {
  const std::vector<Key>& keys = pipeline_.config().security.keys;
  tls_context_.set_keys(keys);
  if (!keys.empty()) health_.set_site_key_id(transport::site_key_id(keys.front()));
  if (receiver_) receiver_->review_peers();
}

void Worker::reconfigure(const PipelineConfig& config) {
  if (stop_by_ != 0ns) return;
  const PipelineConfig before = pipeline_.config();
  reload_began_ = steady_now();
  pipeline_.reconfigure(config);
  if (config.security != before.security) use_keys();
  const std::vector<Key>& keys = config.security.keys;
  if (forwarder_ && (config.forward != before.forward ||
                     (!keys.empty() && keys.front() != before.security.keys.front())))
    forwarder_->retire();
  if (config.partners != before.partners ||
      config.alerts.silent_after != before.alerts.silent_after)
    start_partners();
  // Receivers that go are first told what waits.
  if (alerter_ &&
      !(config.alerts.is_enabled && alerts::have_same_receivers(config.alerts, before.alerts))) {
    finish_alerter();
  } else if (config.alerts != before.alerts && !are_alerts_changing_) {
    start_alerter();
  }
  early_health_.set(time_for_samplers);
  try {
    pipeline_.stores().reconfigure(config.stores, reload_began_ + time_for_sinks);
  } catch (const UsageError& cause) {
    // A new worker loads its plugins before it drops its privileges.
    return ask_for_restart(cause.what());
  }
  continue_reload();
}

void Worker::continue_reload() {
  const Nanos waited = steady_now() - reload_began_;
  const auto is_forwarder_changing = [&] { return forwarder_ && forwarder_->is_retiring(); };
  if (is_forwarder_changing() && (!forwarder_->has_unacknowledged() || waited > time_for_sinks))
    start_forwarder();
  const bool can_hand_over = waited > time_for_alerts && pipeline_.config().alerts.is_enabled;
  if (are_alerts_changing_ && (alerter_->has_finished() || can_hand_over)) {
    are_alerts_changing_ = false;
    start_alerter();
  }
  const bool have_stores_changed = pipeline_.stores().advance();
  if (!have_stores_changed && waited > time_for_sinks + time_for_last_commit)
    return ask_for_restart("a store is stuck");
  if (!have_stores_changed || are_alerts_changing_ || is_forwarder_changing()) reloading_.set(10ms);
}

void Worker::ask_for_restart(std::string_view cause) {
  log("{}, so the reload needs a new worker", cause);
  supervisor_.send(pack(Report(Request{.verb = Verb::restart})));
}

}  // namespace tessera::worker
