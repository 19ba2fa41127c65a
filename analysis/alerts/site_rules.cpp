// A site's own rules: a comparison of a metric or a figure.
#include <cmath>
#include <unordered_map>

#include "analysis/alerts/rule.hpp"
#include "analysis/figures.hpp"
#include "analysis/rates.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/config/host_list.hpp"

namespace tessera::analysis {
namespace {

const char* words_for(AlertRule::Comparison comparison) {
  constexpr const char* words[] = {"above", "at least", "below", "at most", "exactly", "not"};
  return words[static_cast<size_t>(comparison)];
}

class SiteRule : public SampleRule {
 public:
  explicit SiteRule(AlertRule rule)
      : rule_(std::move(rule)), limit_(to_number<double>(rule_.threshold)) {
    if (!rule_.nodes.empty()) nodes_.emplace(rule_.nodes);
  }

  bool disowns(const Alert& alert) const override {
    return alert.rule == rule_.name &&
           (alert.severity != rule_.severity || (nodes_ && !nodes_->contains(alert.node)));
  }

 protected:
  const AlertRule& rule() const { return rule_; }
  bool has_number() const { return limit_ && std::isfinite(*limit_); }
  bool covers(const Sample& sample) const {
    return !nodes_ || nodes_->contains(sample.set->producer.name);
  }

  template <class Value>
  bool compares(const Value& value, const Value& limit) const {
    const bool outcomes[] = {value > limit,  value >= limit, value < limit,
                             value <= limit, value == limit, value != limit};
    return outcomes[static_cast<size_t>(rule_.comparison)];
  }
  bool is_met_by(double value) const { return limit_ && compares(value, *limit_); }

  std::string describe(const std::string& value) const {
    const std::string start =
        fmt::format("{}{} is {}", rule_.of_rate ? "the rate of " : "", rule_.metric, value);
    return rule_.comparison == AlertRule::Comparison::equal
               ? start
               : fmt::format("{}, {} {}", start, words_for(rule_.comparison), rule_.threshold);
  }
  std::string describe(double value) const {
    return describe(std::abs(value) >= 1e5 ? fmt::format("{:.0f}", value)
                                           : fmt::format("{:.5g}", value));
  }

  /// The sample with its counters as rates since `before`, which it then replaces.
  Sample rates_of(Sample sample, Sample& before) {
    counters_.mark(sample);
    std::optional<Sample> known = before.set ? rates_.between(before, sample) : std::nullopt;
    Sample result = known ? std::move(*known) : rates_.without_rates(sample);
    before = std::move(sample);
    return result;
  }

 private:
  AlertRule rule_;
  Number limit_;
  std::optional<HostList> nodes_;
  CounterMarker counters_;
  Rates rates_{UnknownRates::marked};
};

class MetricRule final : public SiteRule {
 public:
  using SiteRule::SiteRule;

  bool reads(const Schema& schema) override {
    if (schema.name != rule().schema) return false;
    const std::string cause = find_obstacle(schema);
    has_fitting_layout_ = has_fitting_layout_ || cause.empty();
    fault_ = has_fitting_layout_
                 ? ""
                 : fmt::format("the alert rule '{}' cannot fire: {}", rule().name, cause);
    return cause.empty();
  }

  void see(const Sample& given, Nanos stale_at, AlertBook& book, Nanos now) override {
    if (!covers(given)) return;
    const Sample rates = rule().of_rate
                             ? rates_of(given, before_[given.set->producer.name][given.set->name])
                             : Sample();
    const Sample& sample = rule().of_rate ? rates : given;
    const bool of_rows = Column(sample, true, rule().metric).elements() > 0;
    const Column column(sample, of_rows, rule().metric);
    Verdicts verdicts(rule().name, sample, stale_at, book, now);
    for (size_t index = 0; index < (of_rows ? sample.set->row_count() : 1); ++index) {
      const Row row = of_rows ? Row(index) : std::nullopt;
      if (of_rows && !rule().rows.empty() &&
          !matches_any(rule().rows, sample.set->labels->names[index]))
        continue;
      const std::string_view text = column.text(index);
      const Number number = column.number(index);
      if (!number && text.empty()) {
        verdicts.is_unknown(row);
      } else if (number ? is_met_by(*number) : compares(text, std::string_view(rule().threshold))) {
        verdicts.holds(row, rule().severity,
                       number ? describe(*number) : describe(std::string(text)), rule().hold);
      }
    }
    verdicts.finish();
  }

  void forget_node(const std::string& node) override { before_.erase(node); }
  std::string fault() const override { return fault_; }

  /// A misspelt schema shows only in that no sample ever comes.
  void tick(AlertBook& /*book*/, Nanos now) override {
    if (!first_tick_) first_tick_ = now;
    if (has_fitting_layout_ || !fault_.empty() || now - *first_tick_ < 1h) return;
    fault_ = fmt::format("the alert rule '{}' has seen no sample of the schema '{}' in an hour",
                         rule().name, rule().schema);
  }

 private:
  std::string find_obstacle(const Schema& schema) const {
    std::vector<std::string> names;
    for (const auto* metrics : {&schema.row_metrics, &schema.metrics}) {
      for (const Field& field : fields_of(*metrics)) {
        names.push_back(field.name);
        if (field.name != rule().metric) continue;
        const bool is_text = field.metric->type == Type::text;
        if (rule().of_rate && !field.metric->is_counter())
          return field.name + " is no counter, and has no rate";
        if (is_text && rule().comparison < AlertRule::Comparison::equal)
          return field.name + " is a text";
        return is_text || has_number()
                   ? ""
                   : field.name + " is a number, and '" + rule().threshold + "' is none";
      }
    }
    return fmt::format("{} has no metric '{}'{}", schema.name, rule().metric,
                       suggestion(rule().metric, names));
  }

  std::optional<Nanos> first_tick_;
  bool has_fitting_layout_ = false;
  std::string fault_;
  std::unordered_map<std::string, std::map<std::string, Sample>> before_;  ///< By node and set.
};

class FigureRule final : public SiteRule {
 public:
  explicit FigureRule(const AlertRule& rule) : SiteRule(rule), figure_(figure_named(rule.metric)) {}

  bool reads(const Schema& schema) override { return figure_.reads(schema.name); }

  void see(const Sample& sample, Nanos stale_at, AlertBook& book, Nanos now) override {
    if (!covers(sample)) return;
    const std::string& node = sample.set->producer.name;
    std::map<std::string, Set>& sets = nodes_[node];
    Set& own = sets[sample.set->name];
    own.parts = figure_.parts_of(rates_of(sample, own.before));
    own.stale_at = stale_at;
    std::erase_if(sets, [&](const auto& entry) { return entry.second.stale_at < now; });
    Parts parts;
    for (const auto& [name, set] : sets) {
      parts.insert(parts.end(), set.parts.begin(), set.parts.end());
      stale_at = std::max(stale_at, set.stale_at);
    }
    const Number value = figure_.combine(parts);
    if (!value) return book.is_unknown({node, rule().name, ""});
    if (!is_met_by(*value))
      return book.clear(node, rule().name, [](const Alert&) { return true; }, now);
    book.holds({.node = node,
                .rule = rule().name,
                .set = sample.set->name,
                .severity = rule().severity,
                .message = describe(*value),
                .job_id = sample.job_id},
               rule().hold, now, stale_at);
  }

  void forget_node(const std::string& node) override { nodes_.erase(node); }

 private:
  struct Set {
    Sample before;
    Parts parts;
    Nanos stale_at{};
  };

  const Figure& figure_;
  std::unordered_map<std::string, std::map<std::string, Set>> nodes_;
};

}  // namespace

std::string describe_rule(const AlertRule& rule) {
  return fmt::format("{} if {}{}{} is {} {}{}{}", rule.severity, rule.of_rate ? "the rate of " : "",
                     rule.schema.empty() ? "" : rule.schema + "'s ", rule.metric,
                     words_for(rule.comparison), rule.threshold,
                     rule.hold > 0ns ? " for " + format_duration(rule.hold) : "",
                     rule.nodes.empty() ? "" : ", on " + rule.nodes);
}

std::unique_ptr<SampleRule> make_site_rule(const AlertRule& rule) {
  if (rule.schema.empty()) return std::make_unique<FigureRule>(rule);
  return std::make_unique<MetricRule>(rule);
}

}  // namespace tessera::analysis
