// The built-in rules that judge samples. Most need no memory, and so say the same after a restart
// or on a partner.
#include <algorithm>
#include <unordered_map>

#include "analysis/alerts/rule.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::analysis {
namespace {

constexpr double full_disk_notice = 7 * 86'400;  // seconds
constexpr double stalled_percent = 50;
constexpr int active_port = 4;

/// The alert's message. It is an empty string if all is well, and nullopt if that is unknown.
using Verdict = std::optional<std::string>;

Verdict if_above_zero(Number value, const std::string& thing) {
  if (!value) return std::nullopt;
  return *value > 0 ? fmt::format("{:.0f} {}{}", *value, thing, *value > 1 ? "s" : "") : "";
}

Verdict memory_errors(const Sample& sample, Row row) {
  const Number count = number_of(sample, row, "ue_count");
  return if_above_zero(count ? count : number_of(sample, row, "ecc_uncorrected"),
                       "uncorrected memory error");
}

Verdict gpu_lost(const Sample& sample, Row row) {
  const Number reachable = number_of(sample, row, "reachable");
  if (!reachable) return std::nullopt;
  return *reachable == 0 ? "the GPU cannot be reached" : "";
}

/// A power cap is no fault: most GPUs run into theirs under load.
Verdict gpu_throttled(const Sample& sample, Row row) {
  constexpr std::pair<const char*, const char*> reasons[] = {
      {"throttle_hw_thermal", "for heat"},
      {"throttle_sw_thermal", "for heat"},
      {"throttle_hw_power_brake", "at the power supply's demand"},
      {"throttle_hw_slowdown", "by its hardware"},
      {"throttled", "for heat or by its hardware"}};
  Verdict verdict;
  for (const auto& [metric, words] : reasons) {
    const Number flag = number_of(sample, row, metric);
    if (flag > 0) return fmt::format("the GPU is slowed {}", words);
    if (flag) verdict = "";
  }
  return verdict;
}

Verdict powerpmu_failed(const Sample& sample, Row row) {
  const std::string_view verdict = text_of(sample, row, "verdict");
  if (verdict.empty() || verdict == "inconclusive") return std::nullopt;
  return verdict == "fail" ? fmt::format("the check failed: {}", text_of(sample, row, "reason"))
                           : "";
}

Verdict gemini_stalled(const Sample& sample, Row row) {
  const Number stalled =
      std::max(number_of(sample, row, "inq_stalled"), number_of(sample, row, "credit_stalled"));
  if (!stalled) return std::nullopt;
  return *stalled > stalled_percent
             ? fmt::format("the link is stalled {:.0f}% of the time", *stalled)
             : "";
}

/// A forwarder that fails shows as silence. Its own report would come only once it works again.
Verdict store_failing(const Sample& sample, Row row) {
  if (row && sample.set->labels->names[*row] == "forward") return "";
  const std::string_view state = text_of(sample, row, "state");
  const std::string_view detail = text_of(sample, row, "detail");
  if (state.empty()) return std::nullopt;
  if (state == "working" &&
      (number_of(sample, row, "ok") != 0 || number_of(sample, row, "in_trouble") == 0))
    return "";
  return fmt::format("the store is {}{}{}", state == "working" ? "in trouble" : state,
                     detail.empty() ? "" : ": ", detail);
}

Verdict disk_filling(const Sample& sample, Row row) {
  const Number full_in = number_of(sample, row, "full_in");
  // After a start, a store tells of its disk only once it has committed.
  if (!full_in && number_of(sample, row, "delivered") == 0) return std::nullopt;
  if (!full_in || !(*full_in < full_disk_notice)) return "";
  const auto seconds = static_cast<int64_t>(std::max(*full_in, 0.0));
  return "the store's disk will be full in " + format_duration(std::chrono::seconds(seconds));
}

/// Judges each row of some schemas by itself.
class RowRule final : public SampleRule {
 public:
  struct Definition {
    std::string name;
    std::vector<std::string> schemas;
    std::string severity;
    Nanos hold;
    Verdict (*judge)(const Sample&, Row);
  };

  explicit RowRule(Definition definition) : rule_(std::move(definition)) {}

  bool reads(const Schema& schema) override {
    return std::ranges::count(rule_.schemas, schema.name) > 0;
  }

  void see(const Sample& sample, Nanos stale_at, AlertBook& book, Nanos now) override {
    Verdicts verdicts(rule_.name, sample, stale_at, book, now);
    for (size_t row = 0; row < sample.set->row_count(); ++row) {
      Verdict verdict = rule_.judge(sample, row);
      if (!verdict) {
        verdicts.is_unknown(row);
      } else if (!verdict->empty()) {
        verdicts.holds(row, rule_.severity, std::move(*verdict), rule_.hold);
      }
    }
    verdicts.finish();
  }

 private:
  Definition rule_;
};

/// Many ports have no cable, so only one that has been up counts as down. A link has slowed if it
/// runs below the best rate that it has had.
class LinkRules final : public SampleRule {
 public:
  LinkRules(bool tells_down, bool tells_slowed, Nanos hold)
      : tells_down_(tells_down), tells_slowed_(tells_slowed), hold_(hold) {}

  bool reads(const Schema& schema) override {
    return schema.name == "infiniband" || schema.name == "slingshot";
  }

  void see(const Sample& sample, Nanos stale_at, AlertBook& book, Nanos now) override {
    const SetInfo& set = *sample.set;
    const bool is_slingshot = set.schema->name == "slingshot";
    const Column state(sample, true, is_slingshot ? "link_up" : "state");
    const Column rate(sample, true, is_slingshot ? "link_rate" : "rate");
    Verdicts down(down_name_, sample, stale_at, book, now);
    Verdicts slowed(slowed_name_, sample, stale_at, book, now);
    Ports& ports = nodes_[set.producer.name];
    for (size_t row = 0; row < set.row_count(); ++row) {
      const auto [port, is_new] = ports.try_emplace(set.labels->names[row], -1);
      int64_t& best = port->second;
      if (is_new) best = remembered(book, set.producer.name, down.subject_of(row));
      const bool is_up = state.number(row) == (is_slingshot ? 1 : active_port);
      const auto speed = static_cast<int64_t>(std::clamp(rate.number(row).value_or(0), 0.0, 1e18));
      if (is_up) best = std::max(best, speed);
      if (!state.number(row)) {
        down.is_unknown(row);
      } else if (!is_up && tells_down_ &&
                 (best >= 0 || number_of(sample, row, "link_downed") > 0)) {
        down.holds(row, "critical", "the link is down", hold_, std::max<int64_t>(best, 0));
      }
      if (!is_up || speed == 0) {
        slowed.is_unknown(row);
      } else if (speed < best && tells_slowed_) {
        slowed.holds(row, "warning",
                     fmt::format("the link runs at {:g} Gb/s, not {:g}",
                                 static_cast<double>(speed) / 1e9, static_cast<double>(best) / 1e9),
                     hold_, best);
      }
    }
    // An adapter that falls off the bus has not recovered.
    down.finish(true);
    slowed.finish(true);
  }

  void take_over(SampleRule& before) override {
    if (auto* same = dynamic_cast<LinkRules*>(&before)) nodes_ = std::move(same->nodes_);
  }
  void forget_node(const std::string& node) override { nodes_.erase(node); }

 private:
  /// By label: the best rate in bits a second, or -1 for a port that has never been up.
  using Ports = std::map<std::string, int64_t>;

  int64_t remembered(const AlertBook& book, const std::string& node,
                     const std::string& subject) const {
    int64_t best = -1;
    for (const std::string& rule : {down_name_, slowed_name_}) {
      if (const Alert* alert = book.find({node, rule, subject}))
        best = std::max(best, alert->baseline);
    }
    return best;
  }

  std::string down_name_ = "link_down";
  std::string slowed_name_ = "link_slowed";
  bool tells_down_;
  bool tells_slowed_;
  Nanos hold_;
  std::unordered_map<std::string, Ports> nodes_;
};

}  // namespace

SampleRules make_builtin_rules(const AlertsConfig& config) {
  const auto is_on = [&](const std::string& name) {
    return std::ranges::count(config.disabled, name) == 0;
  };
  // The rules' hold times scale with alerts.silent_after.
  const Nanos patience = std::min<Nanos>(config.silent_after, 10min);
  const RowRule::Definition row_rules[] = {
      {"store_failing", {"tessera_sinks"}, "critical", patience / 2, store_failing},
      {"disk_filling", {"tessera_sinks"}, "warning", patience, disk_filling},
      {"memory_errors", {"edac", "nvml", "amdgpu"}, "critical", 0ns, memory_errors},
      {"gpu_lost", {"nvml", "amdgpu"}, "critical", patience / 2, gpu_lost},
      {"gpu_throttled", {"nvml", "amdgpu"}, "warning", patience, gpu_throttled},
      {"powerpmu_failed", {"powerpmu"}, "warning", 0ns, powerpmu_failed},
      {"gemini_stalled", {"gpcd_gemini_links"}, "warning", 5 * patience, gemini_stalled}};
  SampleRules rules;
  for (const RowRule::Definition& rule : row_rules) {
    if (is_on(rule.name)) rules.push_back(std::make_unique<RowRule>(rule));
  }
  if (is_on("link_down") || is_on("link_slowed"))
    rules.push_back(
        std::make_unique<LinkRules>(is_on("link_down"), is_on("link_slowed"), patience / 2));
  if (is_on("gpus_idle")) rules.push_back(make_idle_gpus_rule(config.gpu_idle_after));
  return rules;
}

}  // namespace tessera::analysis
