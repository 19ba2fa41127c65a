#pragma once

#include "analysis/alerts/rule.hpp"
#include "core/pipeline/event_log.hpp"
#include "core/pipeline/health.hpp"
#include "transport/alerts/delivery.hpp"
#include "transport/alerts/node_rules.hpp"
#include "transport/event_loop.hpp"

namespace tessera::alerts {

/// Runs the alert rules on a pipeline, and turns their notices into events and deliveries.
class Alerter final : pipeline::LatestObserver, pipeline::PartnerState {
 public:
  /// It keeps what is firing in a file of `journal_dir`. `on_change` is called when partners should
  /// be told.
  Alerter(transport::EventLoop& loop, pipeline::Pipeline& pipeline, const Producer& producer,
          pipeline::Health& health, pipeline::EventLog& events, const std::string& journal_dir,
          transport::Callback on_change);
  Alerter(const Alerter&) = delete;
  Alerter& operator=(const Alerter&) = delete;
  ~Alerter();

  /// The set tessera_alerts, with a row for each group that is firing.
  const Sample& measure();
  /// What keeps alerts from firing or from arriving. Empty if nothing does.
  std::string fault() const;

  /// Ends these nodes' alerts, and forgets what is usual for them.
  void forget(const std::vector<std::string>& nodes) override;
  /// Tells of the starts and ends that still wait, and begins no more.
  void finish();
  /// For when alerts are turned off, after finish().
  void end_all();
  /// Whether an earlier one may have left alerts firing.
  static bool has_run_in(const std::string& journal_dir);
  bool has_finished() const { return !delivery_.is_busy(); }
  /// Follows the pipeline's configuration, also after finish(). It keeps all that the rules have
  /// seen, unless they have changed.
  void reconfigure();

 private:
  void latest_changed(const Sample& sample, Nanos stale_at, Nanos now) override;
  std::string state_for_partners() const override;
  void take_partner_state(const std::string& partner, std::string_view state) override;

  void on_timer();
  void judge(pipeline::Moment now);
  analysis::AlertBook::Fate fate_of(const analysis::Alert& alert, Nanos seen, Nanos now);
  void tell(std::vector<Notice> notices, Nanos now);
  void set_apart_still_silent(std::vector<Notice>& notices, Nanos now);
  void publish_firing(pipeline::Moment now);
  void save();

  pipeline::Pipeline& pipeline_;
  AlertsConfig config_;
  pipeline::Health& health_;
  pipeline::EventLog& events_;
  std::string path_;
  std::string queue_path_;
  transport::Callback on_change_;
  analysis::AlertBook book_;
  analysis::SampleRules rules_;  ///< The built-in ones, and then those of config_.
  std::unordered_map<SchemaPtr, std::vector<analysis::SampleRule*>> rules_by_schema_;
  NodeRules node_rules_;
  Delivery delivery_;
  pipeline::HealthSet table_;
  std::pair<uint64_t, int64_t> published_;  ///< The book's version then, and the minute.
  bool had_firing_ = false;
  transport::Timer timer_;
  Nanos next_judging_{};
  Nanos longest_wait_{};  ///< For the next sample of any set that a rule reads.
  uint64_t saved_version_ = 0;
  std::string save_fault_;
  bool is_finishing_ = false;
};

}  // namespace tessera::alerts
