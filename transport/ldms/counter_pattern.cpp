#include "transport/ldms/counter_pattern.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "transport/ldms/shape.hpp"

namespace tessera::ldms {

CounterPattern parse_counter_pattern(const std::string& text) {
  // A colon that is escaped, or in brackets as in [[:digit:]], is part of a pattern.
  size_t colon = std::string::npos;
  size_t open_brackets = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ':' && open_brackets == 0 && colon == std::string::npos) colon = at;
    if (text[at] == '[') ++open_brackets;
    if (text[at] == ']' && open_brackets > 0) --open_brackets;
    if (text[at] == '\\' && ++at == text.size()) fail<UsageError>("'{}' ends in a backslash", text);
  }
  if (open_brackets > 0) fail<UsageError>("'{}' has a '[' that is not closed", text);
  if (colon == std::string::npos) return {"*", text};
  if (colon == 0 || colon + 1 == text.size())
    fail<UsageError>("'{}' is neither SCHEMA:METRIC nor METRIC", text);
  return {text.substr(0, colon), text.substr(colon + 1)};
}

void mark_counters(Schema& schema, const std::string& ldms_name,
                   std::span<const CounterPattern> patterns) {
  std::vector<std::string> counters;
  for (const CounterPattern& pattern : patterns) {
    if (matches_any({pattern.schema}, schema.name) || matches_any({pattern.schema}, ldms_name))
      counters.push_back(pattern.metric);
  }
  for (auto* metrics : {&schema.metrics, &schema.row_metrics}) {
    for (Metric& metric : *metrics) {
      if (metric.kind == Kind::gauge && metric.type != Type::text && metric.name != absence_flags &&
          matches_any(counters, metric.name)) {
        metric.kind = Kind::counter;
      }
    }
  }
}

}  // namespace tessera::ldms
