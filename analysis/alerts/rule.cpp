#include "analysis/alerts/rule.hpp"

#include <algorithm>

namespace tessera::analysis {

std::string Verdicts::subject_of(Row row) const {
  const SetInfo& set = *sample_.set;
  const bool is_usual = set.name == set.schema->name;
  if (!row) return is_usual ? "" : set.name;
  return (is_usual ? "" : set.name + "/") + set.labels->names[*row];
}

void Verdicts::holds(Row row, const std::string& severity, std::string message, Nanos hold,
                     int64_t baseline) {
  const SetInfo& set = *sample_.set;
  if (row) message = set.labels->names[*row] + ": " + message;
  book_.holds({.node = set.producer.name,
               .rule = rule_,
               .subject = subject_of(row),
               .set = set.name,
               .severity = severity,
               .message = std::move(message),
               .job_id = sample_.job_id,
               .baseline = baseline},
              hold, now_, stale_at_);
  kept_.push_back(row);
}

void Verdicts::is_unknown(Row row) {
  if (book_.is_empty()) return;
  book_.is_unknown({sample_.set->producer.name, rule_, subject_of(row)});
  kept_.push_back(row);
}

void Verdicts::finish(bool keeps_missing_rows) {
  if (book_.is_empty()) return;
  const auto is_over = [&](const Alert& alert) {
    bool has_row = !keeps_missing_rows;
    for (size_t row = 0; !has_row && row < sample_.set->row_count(); ++row)
      has_row = subject_of(row) == alert.subject;
    return alert.set == sample_.set->name && has_row &&
           std::ranges::none_of(kept_, [&](Row row) { return subject_of(row) == alert.subject; });
  };
  book_.clear(sample_.set->producer.name, rule_, is_over, now_);
}

}  // namespace tessera::analysis
