#include <cstring>
#include <ctime>
#include <map>

#include <tessera/sampler.hpp>

#include "samplers/common/clock.hpp"
#include "samplers/common/directory_watch.hpp"
#include "samplers/common/row_names.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers {
namespace {

enum Column { energy, gaps };

Schema schema() {
  return {"rapl",
          {},
          "zone",
          {counter("energy", "microjoules", "Energy used, kept across the hardware's wraps"),
           counter("gaps", "events", "Intervals whose energy is unknown, and was left out")}};
}

double seconds_on(clockid_t clock) {
  return static_cast<double>(clock_ns(clock)) / 1e9;
}

/// A value of the hardware's counter, and when it was read.
struct Reading {
  uint64_t microjoules = 0;
  double awake = seconds_on(CLOCK_MONOTONIC);
  double asleep = seconds_on(CLOCK_BOOTTIME) - awake;
};

/// The energy between two readings, or else why that is unknown.
struct Step {
  uint64_t microjoules = 0;
  const char* gap_cause = nullptr;
};

Step step_between(const Reading& last, const Reading& now, std::optional<uint64_t> range,
                  double max_watts) {
  // Allows for a delay between reading the counter and reading the clocks.
  constexpr double slack_seconds = 1;
  // The range of a zone that gives none is 2^32 steps of the finest unit in use, 2^-16 J.
  constexpr uint64_t least_range = 65'532'610'987;

  if (now.asleep - last.asleep > slack_seconds) return {.gap_cause = "the node was suspended"};
  const double seconds = now.awake - last.awake;
  const double most_microjoules = (seconds + slack_seconds) * max_watts * 1e6;
  if (seconds * max_watts * 1e6 >= static_cast<double>(range.value_or(least_range))) {
    return {.gap_cause = "it could have wrapped unseen; shorten the interval or lower max_power"};
  }
  if (now.microjoules >= last.microjoules) {
    // A rise needs no guess about wraps, so it is accepted well beyond max_power.
    constexpr double margin = 10;
    const uint64_t rise = now.microjoules - last.microjoules;
    if (static_cast<double>(rise) <= margin * most_microjoules) return {rise};
    return {.gap_cause = "it rose by more than ten times max_power"};
  }
  if (!range || last.microjoules > *range)
    return {.gap_cause = "it fell, and its range is unknown"};
  const uint64_t wrapped = *range - last.microjoules + now.microjoules;
  if (static_cast<double>(wrapped) <= most_microjoules) return {wrapped};
  return {.gap_cause = "it was reset, or the zone draws more than max_power"};
}

class Rapl {
 public:
  static PluginInfo info() {
    return {.name = "rapl",
            .summary = "Energy of CPU packages and their memory, from /sys/class/powercap",
            .options = {{.name = "max_power",
                         .type = OptionType::integer,
                         .help = "Watts that no zone exceeds; tells a wrap from a reset",
                         .fallback = "1000",
                         .minimum = 1,
                         .maximum = 1'000'000}},
            .schemas = {schema()}};
  }

  explicit Rapl(Context context)
      : directory_(context.path("/sys/class/powercap")),
        max_watts_(static_cast<double>(context.number("max_power"))),
        warnings_(context),
        set_(context) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    for (size_t row = 0; row < zones_.size(); ++row) {
      Zone& zone = zones_[row];
      if (const auto raw = zone.read(); raw && advance(zone, Reading{*raw})) {
        set_.row(row).put(energy, zone.total->microjoules);
      }
      set_.row(row).put(gaps, zone.total->gaps);
    }
  }

 private:
  struct Total {
    std::optional<Reading> last;
    uint64_t microjoules = 0;
    uint64_t gaps = 0;
    const char* logged_cause = nullptr;
  };
  struct Zone {
    std::optional<uint64_t> read() {
      const auto content = file.text();
      const auto value = content ? file.number_in(*content) : std::nullopt;
      if (!range || value <= range) return value;
      file.reject(content.value_or(""), "an energy within the zone's range");
      return std::nullopt;
    }

    SourceFile file;
    std::optional<uint64_t> range;
    Total* total = nullptr;
  };

  /// Returns false if the energy since the last reading is unknown.
  bool advance(Zone& zone, const Reading& now) {
    Total& total = *zone.total;
    const auto last = std::exchange(total.last, now);
    const Step step =
        last ? step_between(*last, now, zone.range, max_watts_) : Step{now.microjoules};
    total.microjoules += step.microjoules;
    if (step.gap_cause == nullptr) return true;
    ++total.gaps;
    if (std::exchange(total.logged_cause, step.gap_cause) != step.gap_cause) {
      warnings_.once("a gap in " + zone.file.path() + ": " + step.gap_cause);
    }
    return false;
  }

  void discover() {
    zones_.clear();
    std::vector<RowName> names;
    find_zones(directory_, names);
    find_zones(directory_ + "/intel-rapl", names);
    if (zones_.empty()) {
      throw Unavailable("no RAPL zone in " + directory_ + "; on x86, load intel_rapl_msr");
    }
    require_access();
    const std::vector<std::string> labels = distinct_labels(names);
    for (size_t row = 0; row < zones_.size(); ++row) zones_[row].total = &totals_[labels[row]];
    set_.declare(schema(), labels);
  }

  /// Adds the packages, such as intel-rapl:0, and the parts of each, such as intel-rapl:0:1. A
  /// part stands both beside its package and in it. intel-rapl-mmio repeats these, and is left out.
  void find_zones(const std::string& directory, std::vector<RowName>& names) {
    for (const std::string& id : watch_.list(directory)) {
      const auto known = [&](const RowName& name) { return name.unique == id; };
      if (!id.starts_with("intel-rapl:") || std::any_of(names.begin(), names.end(), known))
        continue;
      const std::string path = directory + "/" + id;
      const std::string parent = id.substr(0, id.rfind(':'));
      std::string name = read_name(path + "/name");
      for (const RowName& other : names) {
        if (other.unique != parent || name.empty()) continue;
        name = (other.stable.empty() ? parent : other.stable) + "/" + name;
      }
      names.push_back({name, id});
      zones_.push_back({{warnings_, path + "/energy_uj"},
                        SourceFile(warnings_, path + "/max_energy_range_uj").number()});
      if (parent == "intel-rapl") find_zones(path, names);
    }
  }

  /// Gives one message for all zones, since they are usually forbidden together.
  void require_access() const {
    int error = 0;
    for (const Zone& zone : zones_) {
      KernelFile trial(zone.file.path());
      if (trial.try_read()) return;
      error = trial.error();
    }
    throw Unavailable("cannot read " + zones_.back().file.path() + ": " + strerror(error) +
                      (error == EACCES ? "; the kernel gives energy only to root" : ""));
  }

  std::string directory_;
  double max_watts_;
  WarningLog warnings_;
  DirectoryWatch watch_;
  std::map<std::string, Total> totals_;  ///< By label. They outlive a rediscovery.
  std::vector<Zone> zones_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Rapl)
