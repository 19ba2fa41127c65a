#pragma once

#include <memory>

#include "analysis/alerts/book.hpp"
#include "analysis/values.hpp"
#include "core/config/config.hpp"

namespace tessera::analysis {

/// A rule that judges fresh samples. Its times are by the steady clock.
class SampleRule {
 public:
  virtual ~SampleRule() = default;

  /// It is asked once for each layout, and sees only samples of those that it reads.
  virtual bool reads(const Schema& schema) = 0;
  /// The sample counts until `stale_at`.
  virtual void see(const Sample& sample, Nanos stale_at, AlertBook& book, Nanos now) = 0;
  /// Is called every few seconds.
  virtual void tick(AlertBook& /*book*/, Nanos /*now*/) {}
  /// After a reload, it is shown each built-in rule from before, and may take what that has learnt.
  virtual void take_over(SampleRule& /*before*/) {}
  virtual void forget_node(const std::string& /*node*/) {}
  /// Whether the alert has its name, but is one that it would not raise, as after a reload.
  virtual bool disowns(const Alert& /*alert*/) const { return false; }
  /// Why it can never fire, as far as the samples show. Empty if it can.
  virtual std::string fault() const { return ""; }
};
using SampleRules = std::vector<std::unique_ptr<SampleRule>>;

/// Gathers what one sample says under one rule. The set's other alerts of that rule are then over.
class Verdicts {
 public:
  Verdicts(const std::string& rule, const Sample& sample, Nanos stale_at, AlertBook& book,
           Nanos now)
      : rule_(rule), sample_(sample), stale_at_(stale_at), book_(book), now_(now) {}

  /// The subject is the row's label, with the set's name where a node may have several such sets.
  std::string subject_of(Row row) const;
  void holds(Row row, const std::string& severity, std::string message, Nanos hold,
             int64_t baseline = 0);
  /// A value that is absent neither begins nor ends an alert.
  void is_unknown(Row row);
  /// With `keeps_missing_rows`, a row that has vanished ends no alert.
  void finish(bool keeps_missing_rows = false);

 private:
  const std::string& rule_;
  const Sample& sample_;
  Nanos stale_at_;
  AlertBook& book_;
  Nanos now_;
  std::vector<Row> kept_;
};

SampleRules make_builtin_rules(const AlertsConfig& config);
std::unique_ptr<SampleRule> make_idle_gpus_rule(Nanos idle_after);
std::unique_ptr<SampleRule> make_site_rule(const AlertRule& rule);
/// Such as "warning if cpu_busy is above 90 for 5m".
std::string describe_rule(const AlertRule& rule);

/// Throws UsageError for an unknown figure or built-in rule, and for a name that is taken.
void check_alerts(const AlertsConfig& config);

}  // namespace tessera::analysis
