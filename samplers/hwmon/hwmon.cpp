#include <unistd.h>

#include <climits>

#include <tessera/sampler.hpp>

#include "samplers/common/amd_meter.hpp"
#include "samplers/common/directory_watch.hpp"
#include "samplers/common/name_filter.hpp"
#include "samplers/common/row_names.hpp"
#include "samplers/common/source_file.hpp"
#include "samplers/hwmon/plausible.hpp"

namespace tessera::samplers::hwmon {
namespace {

enum Column {
  temperature,
  voltage,
  current,
  power,
  energy,
  fan_speed,
  humidity,
  frequency,
  fault,
  label,
  includes_cpu
};

struct Quantity {
  std::string_view prefix;  ///< What its files begin with.
  Range range;
};
/// The quantities, in the order of the columns before `fault`.
constexpr Quantity quantities[] = {
    {"temp", temperatures}, {"in", voltages},    {"curr", currents},       {"power", powers},
    {"energy", energies},   {"fan", fan_speeds}, {"humidity", humidities}, {"freq", frequencies}};

Schema schema() {
  return {"hwmon",
          {},
          "sensor",
          {gauge("temperature", "millidegrees", "Temperature, in Celsius", Type::s64),
           gauge("voltage", "millivolts", "Voltage", Type::s64),
           gauge("current", "milliamperes", "Current", Type::s64),
           gauge("power", "microwatts", "Power", Type::s64),
           counter("energy", "microjoules", "Energy used"),
           gauge("fan_speed", "rpm", "Speed of the fan"),
           gauge("humidity", "millipercent", "Relative humidity"),
           gauge("frequency", "hertz", "Frequency"),
           gauge("fault", "", "1 if the chip reports the sensor or the fan as failed"),
           text("label", 48, "The driver's name for the sensor"),
           gauge("includes_cpu", "",
                 "Of an AMD GPU's power: 1 if it includes the CPU cores, and 0 if not")}};
}

/// The column of a file that holds a measurement, such as temp3_input.
std::optional<Column> column_of(std::string_view file) {
  const std::string_view channel = take_until(file, '_');
  for (size_t i = 0; i < std::size(quantities); ++i) {
    // ACPI's power meter, and some GPUs, give only an average.
    if (is_numbered(channel, quantities[i].prefix) &&
        (file == "input" || (i == power && file == "average"))) {
      return static_cast<Column>(i);
    }
  }
  return std::nullopt;
}

/// Whether the power of the chip in the folder `home` includes the CPU cores. Nothing unless it is
/// an AMD GPU of which that is known.
std::optional<uint64_t> power_includes_cpu(const std::string& home) {
  if (read_name(home + "/name") != "amdgpu") return std::nullopt;
  const std::string pci_device = read_name(home + "/device/device");
  const AmdMeter meter = pci_device.empty() ? AmdMeter::unclear : amd_meter(pci_device, home);
  if (meter == AmdMeter::unclear) return std::nullopt;
  return meter == AmdMeter::gpu_and_cpu ? 1 : 0;
}

class Hwmon {
 public:
  static PluginInfo info() {
    return {.name = "hwmon",
            .summary = "Temperatures, voltages, power and fans, from /sys/class/hwmon",
            .options = NameFilter::options("sensors"),
            .schemas = {schema()},
            .flags = TESSERA_ISOLATE};
  }

  explicit Hwmon(Context context)
      : directory_(context.path("/sys/class/hwmon")),
        warnings_(context),
        filter_(context),
        set_(context) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    for (size_t i = 0; i < sensors_.size(); ++i) {
      Sensor& sensor = sensors_[i];
      const Values row = set_.row(i);
      const auto failed = sensor.fault_file ? sensor.fault_file->number() : std::nullopt;
      row.put(fault, failed);
      if (!sensor.text.empty()) row.put(label, std::string_view(sensor.text));
      row.put(includes_cpu, sensor.includes_cpu);
      // A failed fan's speed is true, but a failed sensor's reading is not.
      if (failed.value_or(0) != 0 && sensor.column != fan_speed) continue;
      row.put(sensor.column, sensor.read());
    }
  }

 private:
  struct Chip {
    std::string directory;
    std::vector<std::string> files;

    bool has_sensors() const {
      return std::any_of(files.begin(), files.end(),
                         [](const std::string& file) { return column_of(file).has_value(); });
    }
  };
  struct Sensor {
    std::optional<int64_t> read() {
      const auto content = file.text();
      const auto value = content ? file.number_in<int64_t>(*content) : std::nullopt;
      const Range& range = quantities[column].range;
      if (!value || (range.holds(*value) && !is_all_ones(*value))) return value;
      file.reject(content.value_or(""), range.holds(*value) ? "a reading" : range.wanted);
      return std::nullopt;
    }

    SourceFile file;
    Column column;
    std::string text;
    std::optional<SourceFile> fault_file;
    std::optional<uint64_t> includes_cpu;
  };

  void discover() {
    sensors_.clear();
    std::vector<Chip> chips;
    std::vector<RowName> names;
    for (const std::string& id : watch_.list(directory_)) {
      const std::string home = directory_ + "/" + id;
      Chip chip{home, watch_.list(home)};
      // Older drivers keep their files in the device's directory.
      if (!chip.has_sensors()) chip = {home + "/device", watch_.list(home + "/device")};
      if (!chip.has_sensors()) continue;
      names.push_back(name_chip(id, chip));
      chips.push_back(std::move(chip));
    }
    if (chips.empty()) throw Unavailable("no sensor in " + directory_ + "; is its driver loaded?");

    const std::vector<std::string> chip_names = distinct_labels(names);
    std::vector<std::string> labels;
    for (size_t i = 0; i < chips.size(); ++i) add_sensors(chips[i], chip_names[i], labels);
    set_.declare(schema(), std::move(labels));
  }

  /// The N of hwmonN follows the order of probing, so it is the last resort.
  RowName name_chip(const std::string& id, const Chip& chip) const {
    const std::string home = directory_ + "/" + id;
    std::string name = read_name(home + "/name");
    if (name.empty()) name = read_name(chip.directory + "/name");
    const std::string device = link_name(home + "/device");
    if (name.empty()) return {device, id};
    return {device.empty() ? name : name + "@" + device, name + "@" + id};
  }

  void add_sensors(const Chip& chip, const std::string& chip_name,
                   std::vector<std::string>& labels) {
    for (const std::string& file : chip.files) {
      const auto column = column_of(file);
      if (!column) continue;
      const std::string channel = file.substr(0, file.find('_'));
      const std::string row = chip_name + "/" + (file.ends_with("_input") ? channel : file);
      if (!filter_.passes(row)) continue;
      const std::string stem = chip.directory + "/" + channel;
      Sensor sensor{{warnings_, chip.directory + "/" + file}, *column, read_name(stem + "_label")};
      if (std::count(chip.files.begin(), chip.files.end(), channel + "_fault") > 0) {
        sensor.fault_file.emplace(warnings_, stem + "_fault");
      }
      if (*column == power) sensor.includes_cpu = power_includes_cpu(chip.directory);
      sensors_.push_back(std::move(sensor));
      labels.push_back(row);
    }
  }

  std::string directory_;
  WarningLog warnings_;
  NameFilter filter_;
  DirectoryWatch watch_;
  std::vector<Sensor> sensors_;  ///< One per row.
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers::hwmon

TESSERA_SAMPLER(tessera::samplers::hwmon::Hwmon)
