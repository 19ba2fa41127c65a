#include "apps/tessera/expectation.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace tessera::cli {
namespace {

/// Numbers are equal by value, so that 0x10 is 16 and 0.50 is 0.5. Integers compare exactly.
bool same_number(const std::string& actual, const std::string& wanted) {
  if (wanted.empty()) return false;
  char* end = nullptr;
  if (wanted.starts_with("0x")) {
    const uint64_t number = strtoull(wanted.c_str(), &end, 16);
    return *end == '\0' && actual == std::to_string(number);
  }
  if ((actual + wanted).find_first_of(".e") == std::string::npos) return actual == wanted;
  const double number = strtod(wanted.c_str(), &end);
  return *end == '\0' && number == strtod(actual.c_str(), nullptr);
}

}  // namespace

Expectation::Expectation(const std::string& typed) {
  const size_t equals = typed.rfind('=');
  if (equals == 0 || equals == std::string::npos) {
    fail<UsageError>("--expect: '{}' is not of the form METRIC=VALUE", typed);
  }
  metric_ = typed.substr(0, equals);
  value_ = typed.substr(equals + 1);
}

void Expectation::check(const Sample& sample) {
  const SetInfo& set = *sample.set;
  for (const auto* metrics : {&set.schema->metrics, &set.schema->row_metrics}) {
    for (const Field& field : fields_of(*metrics)) {
      if (field.name != metric_) {
        if (std::count(other_metrics_.begin(), other_metrics_.end(), field.name) == 0) {
          other_metrics_.push_back(field.name);
        }
        continue;
      }
      known_ = true;
      if (metrics == &set.schema->metrics)
        return compare(set.name, Entry::of(sample.cells(), field));
      for (size_t row = 0; row < set.row_count(); ++row) {
        compare(set.name + " " + set.labels->names[row],
                Entry::of(sample.cells(), field, set.first_cell_of_row(row)));
      }
    }
  }
}

void Expectation::compare(const std::string& place, const Entry& actual) {
  compared_ = true;
  if (actual.form == Entry::Form::text && actual.text == value_) return;
  if (actual.form == Entry::Form::number && same_number(actual.text, value_)) return;
  differed_ = true;
  log("{}: {} is {}, not {}", place, metric_,
      actual.form == Entry::Form::absent ? "absent" : actual.text, value_);
}

bool Expectation::verdict() const {
  if (!known_ && !other_metrics_.empty()) {
    fail<UsageError>("--expect: there is no metric '{}'{}", metric_,
                     suggestion(metric_, other_metrics_));
  }
  if (!compared_) log("{} has no value to compare with {}", metric_, value_);
  return compared_ && !differed_;
}

}  // namespace tessera::cli
