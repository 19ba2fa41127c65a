// Alert rules and their book, on a clock that the test sets.
#pragma once

#include "analysis/alerts/rule.hpp"
#include "core/base/text.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test::alert_rules {

using analysis::AlertBook;
using analysis::Notice;

/// A schema with a table. A name that ends in '$' is a text, and one that ends in '+' a counter.
inline Schema table(const std::string& name, const Words& metrics) {
  Schema schema{name, {}, "row"};
  for (const std::string& metric : metrics) {
    const std::string stem = metric.substr(0, metric.size() - 1);
    schema.row_metrics.push_back(metric.ends_with('$')   ? text(stem, 32, "")
                                 : metric.ends_with('+') ? counter(stem, "", "")
                                                         : gauge(metric, "", ""));
  }
  return schema;
}

/// Each round is ten seconds.
struct Watch {
  explicit Watch(const std::vector<AlertRule>& own = {}) : rules(analysis::make_builtin_rules({})) {
    for (const AlertRule& rule : own) rules.push_back(analysis::make_site_rule(rule));
  }

  void see(SampleSpec spec) {
    spec.seq = now / 10s;
    spec.time = now;
    const Sample sample = sample_of(spec);
    for (const auto& rule : rules) {
      if (rule->reads(*sample.set->schema)) rule->see(sample, now + 25s, book, now);
    }
  }

  /// Returns "KIND NODES" for each notice of these rounds.
  std::string run(Nanos length, const std::function<void()>& each_round) {
    Words told;
    for (const Nanos end = now + length; now < end; now += 10s) {
      each_round();
      for (const auto& rule : rules) rule->tick(book, now);
      book.review(
          [&](const analysis::Alert& alert, Nanos seen) {
            return alert.node.empty() ? AlertBook::fate_of_job(now - seen) : AlertBook::Fate::keep;
          },
          now);
      for (const Notice& notice : book.take_notices(now, now)) {
        told.push_back(notice.kind() + " " + notice.nodes());
        message = notice.message();
      }
    }
    return join(told, ", ");
  }
  std::string run(Nanos length, const SampleSpec& spec) {
    return run(length, [&] { see(spec); });
  }

  analysis::SampleRules rules;
  AlertBook book{10s};
  Nanos now = 1000h;
  std::string message;
};

}  // namespace tessera::test::alert_rules
