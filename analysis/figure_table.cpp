// The table of figures, at the end of this file, and the few formulas that it needs. A new figure
// is one more entry: query, top and report take it from there. tessera-figures(7) describes each.
#include <algorithm>
#include <cmath>

#include "analysis/figures.hpp"
#include "analysis/hardware.hpp"
#include "core/base/text.hpp"

namespace tessera::analysis {
namespace {

using Names = std::vector<std::string>;

/// Each name, and a site's variants of it.
Names variants(const Names& stems) {
  Names patterns;
  for (const std::string& stem : stems) patterns.insert(patterns.end(), {stem, stem + "_*"});
  return patterns;
}

/// The sum of the values that are there. Lustre, for one, omits a direction until it is used.
Number sum_present(Number one, Number other) {
  return one || other ? Number(one.value_or(0) + other.value_or(0)) : std::nullopt;
}

/// A part for each row: two metrics added, in units of `bytes`.
Source both_ways_by_row(const Names& schemas, const std::string& in, const std::string& out,
                        double bytes = 1) {
  return {schemas, {in, out, "hardware", "saturated"}, [=](const Sample& rates) {
            const Column first(rates, true, in);
            const Column second(rates, true, out);
            const Column saturated(rates, true, "saturated");
            Parts parts;
            for (size_t row = 0; row < rates.set->row_count(); ++row) {
              Number sum = sum_present(first.raw(row), second.raw(row));
              // An InfiniBand counter that is stuck at its top is absent.
              if (saturated.number(row) > 0 && (!first.raw(row) || !second.raw(row))) sum = NAN;
              if (sum)
                parts.push_back(
                    {rates.set->labels->names[row], *sum * bytes, overlap_of_row(rates, row)});
            }
            return parts;
          }};
}

/// The same for LDMS's schemas that have a metric PREFIX#DEVICE for each device.
Source both_ways_by_column(const Names& schemas, const std::string& in, const std::string& out,
                           RowOverlap (*overlap_of)(const std::string&), double bytes = 1) {
  const auto parts_of = [=](const Sample& rates) {
    Parts parts;
    for (const Metric& metric : rates.set->schema->metrics) {
      if (!metric.name.starts_with(in + "#")) continue;
      const std::string device = metric.name.substr(in.size() + 1);
      const Number sum = sum_present(Column(rates, false, metric.name).raw(),
                                     Column(rates, false, out + "#" + device).raw());
      if (sum)
        parts.push_back(
            {device, *sum * bytes, overlap_of != nullptr ? overlap_of(device) : RowOverlap()});
    }
    return parts;
  };
  return {.schemas = schemas,
          .metrics = {in + "#*", out + "#*"},
          .parts = parts_of,
          .has_undeclared_counters = true};
}

/// The same for a set that stands for one device.
Source both_ways_by_set(const Names& schemas, const std::string& in, const std::string& out) {
  const auto parts_of = [=](const Sample& rates) {
    const Number sum = sum_present(Column(rates, false, in).raw(), Column(rates, false, out).raw());
    return sum ? Parts{{rates.set->name, *sum}} : Parts();
  };
  return {
      .schemas = schemas, .metrics = {in, out}, .parts = parts_of, .has_undeclared_counters = true};
}

/// The one part `name`, from a set's own gauges.
Source of_gauges(const Names& schemas, const Names& metrics, const std::string& name,
                 const std::function<Number(const Sample&)>& formula) {
  const auto parts_of = [=](const Sample& sample) {
    const Number value = formula(sample);
    return value ? Parts{{name, *value}} : Parts();
  };
  return {.schemas = schemas, .metrics = metrics, .parts = parts_of, .reads_gauges = true};
}

// ---- CPU ----

struct CpuTime {
  std::string label;
  double busy = 0;
  double all = 0;
};

/// Of each row, or of each element of procstat's arrays, or of its totals. `prefix` picks those.
std::vector<CpuTime> cpu_times(const Sample& rates, bool of_rows, const std::string& prefix) {
  const auto column = [&](const std::string& name) {
    return Column(rates, of_rows, prefix + name);
  };
  const Column user = column("user");
  const Column system = column(of_rows ? "system" : "sys");
  const Column idle = column("idle");
  const Column iowait = column("iowait");
  // Old kernels lack these. Guests' time is within user and nice.
  const Column others[] = {column("nice"), column("irq"), column("steal"),
                           column(prefix.empty() ? "softirq" : "softirqd")};
  std::vector<CpuTime> times;
  for (size_t index = 0; index < (of_rows ? rates.set->row_count() : user.elements()); ++index) {
    const auto at = [&](const Column& values) {
      return of_rows ? values.raw(index) : values.raw(0, index);
    };
    double busy = at(user).value_or(NAN) + at(system).value_or(NAN);
    for (const Column& other : others) busy += at(other).value_or(0);
    const double all = busy + at(idle).value_or(NAN) + at(iowait).value_or(0);
    if (!(all > 0)) continue;
    times.push_back(
        {of_rows ? rates.set->labels->names[index] : "cpu" + std::to_string(index), busy, all});
  }
  return times;
}

std::vector<CpuTime> times_of_single_cpus(const Sample& rates) {
  const bool has_rows = rates.set->schema->has_table();
  std::vector<CpuTime> times = cpu_times(rates, has_rows, has_rows ? "" : "per_core_");
  std::erase_if(times, [](const CpuTime& time) { return time.label == "cpu"; });
  return times;
}

/// The kernel's total steps back when a CPU goes offline, so it is used only if it is all there is.
/// Returns the sum, and how many single CPUs are in it.
std::pair<CpuTime, size_t> time_of_all_cpus(const Sample& sample) {
  std::vector<CpuTime> times = times_of_single_cpus(sample);
  const size_t count = times.size();
  if (times.empty() && sample.set->row_count() <= 1)
    times = cpu_times(sample, sample.set->schema->has_table(), "");
  CpuTime total;
  for (const CpuTime& time : times) {
    total.busy += time.busy;
    total.all += time.all;
  }
  return {total, count};
}

/// Rounding could take that of a CPU which is never idle past 100.
double percent_busy(const CpuTime& time) {
  return std::min(100 * time.busy / time.all, 100.0);
}

Parts cpu_busy(const Sample& rates) {
  const CpuTime total = time_of_all_cpus(rates).first;
  return total.all > 0 ? Parts{{"cpu", percent_busy(total)}} : Parts();
}

Parts busy_by_cpu(const Sample& rates) {
  Parts parts;
  for (const CpuTime& time : times_of_single_cpus(rates))
    parts.push_back({time.label, percent_busy(time)});
  return parts;
}

// ---- Memory ----

Number memory_total(const Sample& sample) {
  const Number kilobytes = number_of(sample, {}, "MemTotal");
  return kilobytes ? Number(*kilobytes * 1024) : std::nullopt;
}

Number memory_used(const Sample& sample) {
  const Number total = memory_total(sample);
  const Number available = number_of(sample, {}, "MemAvailable");
  return total && available ? Number(*total - *available * 1024) : std::nullopt;
}

// ---- GPUs ----

/// A part for each row that has the metric, in units of `scale`.
Source of_each_row(const Names& schemas, const std::string& metric, double scale) {
  const auto parts_of = [=](const Sample& sample) {
    const Column column(sample, true, metric);
    Parts parts;
    for (size_t row = 0; row < sample.set->row_count(); ++row) {
      if (const Number value = column.number(row))
        parts.push_back({sample.set->labels->names[row], *value * scale});
    }
    return parts;
  };
  return {.schemas = schemas, .metrics = {metric}, .parts = parts_of, .reads_gauges = true};
}

/// An Intel GPU is as busy as its busiest engine. The labels begin with its address.
Parts busiest_engines(const Sample& sample) {
  const Column busy(sample, true, "busy");
  std::map<std::string, double> busiest;
  for (size_t row = 0; row < sample.set->row_count(); ++row) {
    const std::string& label = sample.set->labels->names[row];
    if (!busy.number(row)) continue;
    double& most = busiest[label.substr(0, label.find('/'))];
    most = std::max(most, *busy.number(row));
  }
  Parts parts;
  for (const auto& [address, value] : busiest) parts.push_back({address, value});
  return parts;
}

// ---- File systems ----

/// The sampler gives one row for the mounts that share a superblock, so no rows overlap.
Parts nfs_traffic(const Sample& rates) {
  const Column read(rates, true, "server_read_bytes");
  const Column written(rates, true, "server_write_bytes");
  Parts parts;
  for (size_t row = 0; row < rates.set->row_count(); ++row) {
    parts.push_back({rates.set->labels->names[row],
                     read.raw(row).value_or(NAN) + written.raw(row).value_or(NAN)});
  }
  return parts;
}

// ---- Power ----

constexpr const char* meter = "meter";
// Marks, which say whether the node's CPUs are within its AMD GPUs' power.
constexpr const char* cpus_in_gpus = "cpus_in_gpus";
constexpr const char* cpus_maybe_in_gpus = "cpus_maybe_in_gpus";

/// A part without a value, which only meter_or_sum() reads.
Part mark(const char* name) {
  return {name, NAN, {RowOverlap::Kind::no_hardware}};
}

Parts rapl_zones(const Sample& rates) {
  const Column energy(rates, true, "energy");
  Parts parts;
  for (size_t row = 0; row < rates.set->row_count(); ++row) {
    parts.push_back({rates.set->labels->names[row], energy.raw(row).value_or(NAN) / 1e6,
                     overlap_of_row(rates, row)});
  }
  return parts;
}

/// ACPI's meter, and the first channel of each AMD or Intel GPU. Other chips may measure anything.
Parts hwmon_power(const Sample& rates) {
  const Column power(rates, true, "power");
  const Column energy(rates, true, "energy");
  const Column includes_cpu(rates, true, "includes_cpu");
  Parts parts;
  for (size_t row = 0; row < rates.set->row_count(); ++row) {
    const std::string& label = rates.set->labels->names[row];
    const Number microwatts = power.number(row) ? power.number(row) : energy.raw(row);
    const bool is_apu = includes_cpu.number(row) > 0;
    // An APU that does not answer is a whole socket, without which the sum is unknown.
    if (!microwatts && !is_apu) continue;
    const double watts = microwatts.value_or(NAN) / 1e6;
    if (matches_any({"power_meter*/power1*"}, label)) parts.push_back({meter, watts});
    const bool is_amd = matches_any({"amdgpu@*/power1", "amdgpu@*/power1_average"}, label);
    if (is_amd || matches_any({"i915@*/energy1", "xe@*/energy1"}, label))
      parts.push_back({label.substr(0, label.find('/')), watts});
    if (is_apu) parts.push_back(mark(cpus_in_gpus));
    if (is_amd && !includes_cpu.number(row)) parts.push_back(mark(cpus_maybe_in_gpus));
  }
  return parts;
}

/// Each part has the name that hwmon_power() gives the same GPU, so that the GPU counts once.
Parts amdgpu_power(const Sample& sample) {
  const Column power(sample, true, "power");
  const Column includes_cpu(sample, true, "includes_cpu");
  Parts parts;
  bool has_apu = false;
  for (size_t row = 0; row < sample.set->row_count(); ++row) {
    const bool is_apu = includes_cpu.number(row) > 0;
    has_apu = has_apu || is_apu;
    // An APU that does not answer is a whole socket, without which the sum is unknown.
    if (const Number microwatts = power.number(row); microwatts || is_apu)
      parts.push_back({"amdgpu@" + sample.set->labels->names[row], microwatts.value_or(NAN) / 1e6});
  }
  if (has_apu) parts.push_back(mark(cpus_in_gpus));
  return parts;
}

/// Cray's pm_counters, as the example's `file` sampler reads them. Only they have `freshness`.
Number cray_power(const Sample& sample) {
  return number_of(sample, {}, "freshness") ? number_of(sample, {}, "power") : std::nullopt;
}

Number bmc_power(const Sample& sample) {
  const Number microwatts = number_of(sample, {}, "power");
  return microwatts ? Number(*microwatts / 1e6) : std::nullopt;
}

Number meter_or_sum(const Parts& parts) {
  for (const Part& part : parts) {
    // Firmware that has no meter behind its interface reads 0.
    if (part.name == meter && part.value > 0) return part.value;
  }
  const auto has = [&](const char* name) {
    return std::ranges::find(parts, name, &Part::name) != parts.end();
  };
  const auto is_of_package = [](const Part& part) {
    return matches_any({"package-*", "intel-rapl:*"}, part.name);
  };
  const bool has_apu = has(cpus_in_gpus);
  if (!has_apu && has(cpus_maybe_in_gpus) && std::ranges::any_of(parts, is_of_package))
    return std::nullopt;
  Parts others = parts;
  std::erase_if(others, [&](const Part& part) {
    return part.name == meter || (has_apu && is_of_package(part));
  });
  return sum_of(others);
}

// ---- Gemini ----

Parts stalls_by_tile(const Sample& rates) {
  Parts parts;
  for (size_t row = 0; row < rates.set->row_count(); ++row) {
    if (const Number stalled = tile_stalled(rates, row))
      parts.push_back({rates.set->labels->names[row], *stalled});
  }
  return parts;
}

Parts mean_stall(const Sample& rates) {
  const Number mean = mean_of(stalls_by_tile(rates));
  return mean ? Parts{{"tiles", *mean}} : Parts();
}

}  // namespace

std::optional<CpuTotals> cpu_totals(const Sample& sample) {
  constexpr double jiffies_a_second = 100;  // USER_HZ, on every architecture that we run on
  const auto [total, count] = time_of_all_cpus(sample);
  if (!(total.all > 0)) return std::nullopt;
  return CpuTotals{total.busy / jiffies_a_second, count};
}

const std::vector<Figure>& figures() {
  // clang-format off
  static const std::vector<Figure> table = {
      {"cpu_busy", "CPU busy", "percent", 100, "cpu", mean_of,
       {{.schemas = variants({"cpustat", "procstat", "procstat2"}),
         .metrics = {"*user", "*nice", "*sys", "system", "*idle", "*iowait", "*irq", "*softirqd",
                     "*steal"},
         .parts = cpu_busy, .rows = busy_by_cpu,
         .row_sum = RowSum{{"user", "system", "idle"},
                           {"nice", "iowait", "irq", "softirq", "steal"}, "cpu"}}}},
      {"gpu_busy", "GPUs busy", "percent", 100, "GPU", mean_of,
       {of_each_row({"nvml", "amdgpu"}, "gpu_utilization", 1),
        {.schemas = {"xe_engines"}, .metrics = {"busy"}, .parts = busiest_engines,
         .reads_gauges = true}}},
      {"memory_used", "Memory used", "bytes", {}, "", sum_of,
       {of_gauges(variants({"meminfo"}), {"MemTotal", "MemAvailable"}, "memory", memory_used),
        of_gauges({job_memory_schema}, {"memory_used"}, "memory",
                  [](const Sample& sample) { return number_of(sample, {}, "memory_used"); })}},
      {"network", "Network traffic, in and out", "bytes/s", {}, "interface", sum_of,
       {both_ways_by_row(variants({"netdev", "procnetdev2"}), "rx_bytes", "tx_bytes"),
        both_ways_by_column(variants({"procnetdev"}), "rx_bytes", "tx_bytes",
                            overlap_of_interface)}},
      {"fabric", "Fabric traffic, in and out", "bytes/s", {}, "port", sum_of,
       {both_ways_by_row({"infiniband"}, "port_rcv_data", "port_xmit_data", 4),
        both_ways_by_row({"slingshot"}, "rx_bytes", "tx_bytes"),
        both_ways_by_column(variants({"sysclassib"}), "ib.port_rcv_data", "ib.port_xmit_data",
                            nullptr, 4),
        both_ways_by_set({"gpcd_gemini_nic"}, "total_input", "total_output_a")}},
      {"disk", "Disks, read and written", "bytes/s", {}, "device", sum_of,
       {both_ways_by_row(variants({"diskstats"}), "read_sectors", "write_sectors", 512),
        both_ways_by_column(variants({"procdiskstats"}), "sect_read", "sect_written",
                            overlap_of_disk, 512)}},
      {"filesystem", "File systems, read and written", "bytes/s", {}, "mount", sum_of,
       {both_ways_by_row({"lustre"}, "read_bytes", "write_bytes"),
        {.schemas = {"nfs"}, .metrics = {"server_read_bytes", "server_write_bytes"},
         .parts = nfs_traffic},
        both_ways_by_set(variants({"lustre_client"}), "read_bytes.sum", "write_bytes.sum")}},
      {"power", "Power", "watts", {}, "part", meter_or_sum,
       {{.schemas = {"rapl"}, .metrics = {"energy"}, .parts = rapl_zones},
        {.schemas = {"hwmon"}, .metrics = {"power", "energy", "includes_cpu"},
         .parts = hwmon_power, .reads_gauges = true},
        of_each_row({"nvml"}, "power", 1e-6),
        {.schemas = {"amdgpu"}, .metrics = {"power", "includes_cpu"}, .parts = amdgpu_power,
         .reads_gauges = true},
        of_gauges({"ipmi"}, {"power"}, meter, bmc_power),
        of_gauges({"file"}, {"power", "freshness"}, meter, cray_power)}},
      {"load", "Load, over a minute", "tasks", {}, "", sum_of,
       {of_gauges(variants({"loadavg"}), {"load1min"}, "load",
                  [](const Sample& sample) { return number_of(sample, {}, "load1min"); })}},
      {.name = "memory_total", .title = "Memory", .unit = "bytes",
       .sources = {of_gauges(variants({"meminfo"}), {"MemTotal"}, "memory", memory_total)},
       .is_plotted = false},
      {"tiles_stalled", "Gemini tiles stalled", "percent", 100, "tile", mean_of,
       {{.schemas = {"gpcd_gemini_tiles"}, .metrics = {"*_stall_cycles"}, .parts = mean_stall,
         .rows = stalls_by_tile}}}};
  // clang-format on
  return table;
}

}  // namespace tessera::analysis
