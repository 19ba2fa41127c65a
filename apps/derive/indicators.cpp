#include "apps/derive/indicators.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tessera::derive {
namespace {

struct Found {
  const Metric* metric = nullptr;
  size_t cell = 0;
};

/// Null if the value is absent.
Found find(const Sample& sample, Row row, std::string_view name) {
  const SetInfo& set = *sample.set;
  size_t cell = row ? set.first_cell_of_row(*row) : 0;
  for (const Metric& metric : row ? set.schema->row_metrics : set.schema->metrics) {
    size_t element = metric.name == name ? 0 : SIZE_MAX;
    if (metric.is_array() && name.starts_with(metric.name) &&
        name.substr(metric.name.size()).starts_with('[')) {
      std::from_chars(name.begin() + metric.name.size() + 1, name.end(), element);
    }
    if (element < metric.cells())
      return sample.cells().has(cell + element) ? Found{&metric, cell + element} : Found{};
    cell += metric.cells();
  }
  return {};
}

struct CpuTime {
  double busy = 0;
  double idle = 0;
};

std::optional<CpuTime> cpu_time(const Sample& rates, Row row) {
  const Figure user = number_of(rates, row, "user");
  const Figure idle = number_of(rates, row, "idle");
  const Figure system = number_of(rates, row, row ? "system" : "sys");
  if (!user || !idle || !system) return std::nullopt;
  // Old kernels lack the others. Guests' time is within user and nice.
  CpuTime time{*user + *system, *idle + number_of(rates, row, "iowait").value_or(0)};
  for (const char* name : {"nice", "irq", "softirq", "steal"})
    time.busy += number_of(rates, row, name).value_or(0);
  return time;
}

Figure in_bytes(Figure kilobytes) {
  return kilobytes ? Figure(*kilobytes * 1024) : std::nullopt;
}

}  // namespace

Figure number_of(const Sample& sample, Row row, std::string_view name) {
  const auto [metric, cell] = find(sample, row, name);
  if (metric == nullptr || metric->type == Type::text) return std::nullopt;
  const double number = as_number(sample.cells(), cell, metric->type);
  return std::isfinite(number) ? Figure(number) : std::nullopt;
}

std::string_view text_of(const Sample& sample, Row row, std::string_view name) {
  const auto [metric, cell] = find(sample, row, name);
  return metric != nullptr && metric->type == Type::text
             ? sample.cells().as_text(cell, metric->length)
             : "";
}

Subject subject_of(std::string_view schema) {
  const std::string_view stem = schema.substr(0, schema.find('_'));
  if (stem == "cpustat" || stem == "procstat" || stem == "procstat2") return Subject::cpu;
  if (stem == "netdev" || stem == "procnetdev" || stem == "procnetdev2") return Subject::network;
  if (stem == "meminfo") return Subject::memory;
  return stem == "loadavg" ? Subject::load : Subject::other;
}

Figure cpu_busy(const Sample& rates, Row row) {
  const std::vector<std::string>& labels = rates.set->labels->names;
  if (const auto total = std::find(labels.begin(), labels.end(), "cpu");
      !row && total != labels.end()) {
    row = total - labels.begin();
  }
  CpuTime time = cpu_time(rates, row).value_or(CpuTime());
  for (size_t one = 0; !row && one < labels.size(); ++one) {
    const CpuTime part = cpu_time(rates, one).value_or(CpuTime());
    time = {time.busy + part.busy, time.idle + part.idle};
  }
  return time.busy + time.idle > 0 ? Figure(100 * time.busy / (time.busy + time.idle))
                                   : std::nullopt;
}

Figure memory_total(const Sample& sample) {
  return in_bytes(number_of(sample, {}, "MemTotal"));
}

Figure memory_used(const Sample& sample) {
  const Figure total = memory_total(sample);
  const Figure available = in_bytes(number_of(sample, {}, "MemAvailable"));
  return total && available ? Figure(*total - *available) : std::nullopt;
}

Figure interface_traffic(const Sample& rates, Row row, const std::string& suffix) {
  const Figure in = number_of(rates, row, "rx_bytes" + suffix);
  const Figure out = number_of(rates, row, "tx_bytes" + suffix);
  return in && out ? Figure(*in + *out) : std::nullopt;
}

Parts traffic_by_interface(const Sample& rates) {
  Parts parts;
  const auto add = [&](const std::string& name, Figure traffic) {
    if (traffic && name != "lo") parts.emplace_back(name, *traffic);
  };
  for (size_t row = 0; row < rates.set->row_count(); ++row) {
    add(rates.set->labels->names[row], interface_traffic(rates, row));
  }
  // procnetdev has columns in place of rows.
  for (const Metric& metric : rates.set->schema->metrics) {
    if (metric.name.starts_with("rx_bytes#")) {
      add(metric.name.substr(9), interface_traffic(rates, {}, metric.name.substr(8)));
    }
  }
  return parts;
}

Figure tile_stalled(const Sample& rates, Row row) {
  constexpr double cycle_seconds = 1.25e-9;
  const Figure input = number_of(rates, row, "inq_stall_cycles");
  const Figure credit = number_of(rates, row, "credit_stall_cycles");
  return input && credit ? Figure(100 * cycle_seconds * std::max(*input, *credit)) : std::nullopt;
}

}  // namespace tessera::derive
