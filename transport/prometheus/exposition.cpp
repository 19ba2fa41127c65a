#include "transport/prometheus/exposition.hpp"

#include <algorithm>
#include <cmath>

#include <tessera/numbers.hpp>

#include "core/model/runs.hpp"

namespace tessera::prometheus {
namespace {

/// The format has escapes only for these three. Help has none for the quote.
void append_escaped(std::string& out, std::string_view text, bool quoted = true) {
  for (const char letter : label_value(text)) {
    if (letter == '\n' || letter == '\\' || (quoted && letter == '"')) out += '\\';
    out += letter == '\n' ? 'n' : letter;
  }
}

void append_label(std::string& out, std::string_view name, std::string_view value) {
  append_escaped((out += ',').append(name) += "=\"", value);
  out += '"';
}

/// Integers stay exact, as decimals: only the reader rounds them.
void append_scaled(std::string& out, uint64_t number, uint64_t factor, int exponent) {
  if (factor != 1 && number > UINT64_MAX / factor) {
    append_number(
        out, static_cast<double>(number) * static_cast<double>(factor) * std::pow(10, exponent));
    return;
  }
  const size_t start = out.size();
  append_number(out, number * factor);
  if (exponent == 0) return;
  const auto decimals = static_cast<size_t>(-exponent);
  if (out.size() - start <= decimals) out.insert(start, decimals + 1 - (out.size() - start), '0');
  out.insert(out.size() - decimals, 1, '.');
  while (out.back() == '0') out.pop_back();
  if (out.back() == '.') out.pop_back();
}

void append_value(std::string& out, Cells cells, size_t cell, const Exposed& exposed) {
  const Type type = widened(exposed.metric->type);
  if (type == Type::f64) {
    const double value = exposed.value_of(cells, cell);
    if (std::isfinite(value)) return append_number(out, value);
    out += std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    return;
  }
  const bool negative = type == Type::s64 && cells.as_signed(cell) < 0;
  if (negative) out += '-';
  append_scaled(out, negative ? 0 - cells.as_unsigned(cell) : cells.as_unsigned(cell),
                exposed.factor, exposed.exponent);
}

}  // namespace

Exposition::Exposition(std::vector<StampedSample> samples, NumberTable& name_owners) {
  sets_.reserve(samples.size());
  for (auto& [sample, timestamp] : samples) {
    Set& set = sets_.emplace_back(Set{std::move(sample)});
    const SetInfo& info = *set.sample.set;
    append_label(set.labels, "producer", info.producer.name);
    append_label(set.labels, "set", info.name);
    set.labels[0] = '{';
    if (timestamp) set.timestamp = ' ' + std::to_string(*timestamp / 1ms);
    const auto [entry, is_new] = layouts_.try_emplace(info.schema.get());
    if (is_new) entry->second = {expose(*info.schema), row_label_name(*info.schema)};
    entry->second.sets.push_back(&set);
  }
  std::vector<Exposed*> metrics;
  for (auto& [schema, layout] : layouts_) {
    for (Exposed& metric : layout.metrics) {
      steps_.push_back({&layout, &metric});
      metrics.push_back(&metric);
    }
  }
  settle_clashes(metrics, name_owners);
  std::stable_sort(steps_.begin(), steps_.end(), [](const Step& one, const Step& other) {
    return one.metric->family < other.metric->family;
  });
}

bool Exposition::append_more(std::string& out, size_t bytes) {
  const size_t enough = out.size() + bytes;
  for (; step_ < steps_.size() + 2; ++step_, set_ = 0) {
    const bool of_metric = step_ < steps_.size();
    for (; set_ < (of_metric ? steps_[step_].layout->sets.size() : sets_.size()); ++set_) {
      if (out.size() >= enough) return true;
      if (of_metric) {
        append_series(out, steps_[step_], *steps_[step_].layout->sets[set_]);
      } else {
        append_sample_facts(out, sets_[set_], step_ == steps_.size());
      }
    }
  }
  return false;
}

void Exposition::append_heading(std::string& out, const Exposed& metric) {
  if (family_ == metric.family) return;
  family_ = metric.family;
  append_escaped(out.append("# HELP ").append(family_) += ' ', metric.help, false);
  out.append("\n# TYPE ")
      .append(family_)
      .append(metric.metric->is_counter() ? " counter\n" : " gauge\n");
}

void Exposition::append_series(std::string& out, const Step& step, const Set& set) {
  const Exposed& exposed = *step.metric;
  const Metric& metric = *exposed.metric;
  const SetInfo& info = *set.sample.set;
  const Cells cells = set.sample.cells();
  // A rate needs the stamp. But Prometheus goes on showing a stamped series for 5 minutes after it
  // has gone, which is wrong for a gauge. LDMS does not say which of its metrics are counters.
  const bool is_stamped = metric.is_counter() || !is_native(info.producer);
  for (size_t row = 0; row < (exposed.of_rows ? info.row_count() : 1); ++row) {
    for (size_t element = 0; element < (metric.is_array() ? metric.length : 1); ++element) {
      const size_t cell =
          (exposed.of_rows ? info.first_cell_of_row(row) : 0) + exposed.cell + element;
      if (!cells.has(cell)) continue;
      append_heading(out, exposed);
      out.append(exposed.family).append(set.labels);
      if (exposed.of_rows) append_label(out, step.layout->row_label, info.labels->names[row]);
      if (metric.is_array()) append_label(out, "index", std::to_string(element));
      if (metric.type == Type::text) {
        append_label(out, "value", cells.as_text(cell, metric.length));
        out += "} 1";
      } else {
        append_value(out += "} ", cells, cell, exposed);
        if (is_stamped) out += set.timestamp;
      }
      out += '\n';
    }
  }
}

/// As labels on every series, a job's id would begin new series with each job.
void Exposition::append_sample_facts(std::string& out, const Set& set, bool job) {
  static const Metric as_gauge;
  static const Exposed of_job{sample_job_family, "The job that the sample carries", &as_gauge};
  static const Exposed of_time{sample_time_family, "When the sample was taken", &as_gauge};
  if (job && set.sample.job_id.empty()) return;
  append_heading(out, job ? of_job : of_time);
  out.append(family_).append(set.labels);
  if (job) {
    append_label(out, "job_id", set.sample.job_id);
    out += "} 1";
  } else {
    append_scaled(out += "} ", set.sample.time / 1ms, 1, -3);
  }
  out += '\n';
}

}  // namespace tessera::prometheus
