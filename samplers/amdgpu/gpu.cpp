#include "samplers/amdgpu/gpu.hpp"

#include <sys/sysmacros.h>

#include <cmath>

#include "samplers/common/amd_meter.hpp"

namespace tessera::samplers::amdgpu {
namespace {

/// In the schema's order.
enum class Column : uint8_t {
  name,
  serial_number,
  reachable,
  suspended,
  gpu_utilization,
  memory_utilization,
  memory_total,
  memory_used,
  compute_clock,
  memory_clock,
  power,
  power_limit,
  energy,
  temperature,
  memory_temperature,
  throttled,
  throttled_time,
  power_capped,
  power_capped_time,
  ecc_corrected,
  ecc_uncorrected,
  pcie_replays,
  xgmi_read,
  xgmi_written,
  includes_cpu
};

using Number = std::optional<uint64_t>;

constexpr uint64_t million = 1'000'000;
constexpr uint64_t most_microwatts = 10'000 * million;

/// A value of the table, which hwmon also has in a finer unit.
struct Sensor {
  Column column;
  Field field;
  const char* file;  ///< In hwmon, where the driver gives each sensor a fixed number.
  uint64_t in_file;  ///< The table's unit, in the file's.
  uint64_t in_row;   ///< The same in the metric's.
  uint64_t least;
  uint64_t most;
};

/// A GPU without a temperature sensor gives 0 for it.
constexpr Sensor sensors[] = {
    {Column::temperature, Field::temperature, "temp2_input", 1000, 1000, 1, 250},
    {Column::memory_temperature, Field::memory_temperature, "temp3_input", 1000, 1000, 1, 250},
    {Column::compute_clock, Field::compute_clock, "freq1_input", million, 1, 0, 20'000},
    {Column::memory_clock, Field::memory_clock, "freq2_input", million, 1, 0, 20'000}};

Number within(Number value, uint64_t least, uint64_t most) {
  return value >= least && value <= most ? value : std::nullopt;
}

/// A count that fell, by a reset or a wrap, leaves the interval unknown.
Number rise(const MetricsTable& before, const MetricsTable& now, Field field) {
  const Number from = before[field];
  const Number to = now[field];
  return from && to && *to >= *from ? Number(*to - *from) : std::nullopt;
}

/// In percent. The activity of the moment would miss a load that is in step with the rounds.
std::optional<double> mean_activity(const MetricsTable& before, const MetricsTable& now) {
  const Number from = before[Field::summed_activity];
  const Number to = now[Field::summed_activity];
  // Some drivers leave the sum at 0. If the GPU really was idle, the moment says so too.
  if (!from || !to || from == to) return std::nullopt;
  // A tick is a millisecond.
  const double ticks = now[Field::ticks]
                           ? static_cast<double>(rise(before, now, Field::ticks).value_or(0))
                           : static_cast<double>(rise(before, now, Field::time).value_or(0)) / 1e6;
  const double sum = static_cast<uint32_t>(*to - *from);
  // The driver's time is a little off the firmware's. A sum far beyond it began anew at a reset.
  if (sum > 110 * ticks) return std::nullopt;
  return std::min(sum / ticks, 100.0);
}

void put_busy(double percent, const Values& row, GpuState& state) {
  row.put(Column::gpu_utilization, static_cast<uint64_t>(std::lround(percent)));
  state.busy = percent / 100;
}

bool is_mi100(const std::string& pci_id) {
  return pci_id.starts_with("1002:738") || pci_id == "1002:7390";
}

/// The MI250 and MI250X, each of whose two dies is a GPU.
bool has_two_dies(const std::string& pci_id) {
  return pci_id == "1002:7408" || pci_id == "1002:740C";
}

bool is_mi200(const std::string& pci_id) {
  return has_two_dies(pci_id) || pci_id == "1002:740F" || pci_id == "1002:7410";
}

/// Whether a failed read says nothing of the GPU's health. During a reset it is EPERM or EBUSY.
bool is_not_offered(int error) {
  return error == ENOENT || error == EOPNOTSUPP || error == EINVAL || error == EACCES;
}

std::string first_that_exists(const std::string& one, const std::string& other) {
  return exists(one) ? one : other;
}

std::string hwmon_of(const std::string& device, DirectoryWatch& watch) {
  const std::vector<std::string> names = watch.list(device + "/hwmon");
  return device + "/hwmon/" + (names.empty() ? "none" : names.front()) + "/";
}

/// The render node comes first, since that is what Slurm grants.
std::vector<dev_t> device_files_of(const std::string& device, DirectoryWatch& watch) {
  std::vector<dev_t> files;
  for (const std::string& name : watch.list(device + "/drm")) {
    const std::string numbers = read_name(device + "/drm/" + name + "/dev");
    std::string_view rest = numbers;
    const auto driver = to_number<unsigned>(take_until(rest, ':'));
    const auto unit = to_number<unsigned>(rest);
    if (driver && unit)
      files.insert(name.starts_with("renderD") ? files.begin() : files.end(),
                   makedev(*driver, *unit));
  }
  return files;
}

}  // namespace

Schema schema() {
  return {
      "amdgpu",
      {},
      "gpu",
      {text("name", 64, "Product name"),
       text("serial_number", 32, "The board's serial number"),
       gauge("reachable", "", "0 if the GPU is lost or does not answer, and otherwise 1"),
       gauge("suspended", "", "1 while the GPU sleeps, and is not asked for its sensors"),
       gauge("gpu_utilization", "percent", "Recent time in which the GPU was busy"),
       gauge("memory_utilization", "percent", "Recent load of the memory controller"),
       gauge("memory_total", "bytes", "Device memory"),
       gauge("memory_used", "bytes", "Device memory that is allocated"),
       gauge("compute_clock", "MHz", "Clock of the compute units, as the mean of the dies"),
       gauge("memory_clock", "MHz", "Memory clock"),
       gauge("power", "microwatts", "Power drawn by the whole package"),
       gauge("power_limit", "microwatts", "Limit in force on that power"),
       counter("energy", "microjoules", "Energy used by the whole package"),
       gauge("temperature", "millidegrees", "The hottest spot, in Celsius", Type::s64),
       gauge("memory_temperature", "millidegrees", "The memory, in Celsius", Type::s64),
       gauge("throttled", "", "1 if clocks are lowered for heat or a hardware alarm"),
       gauge("throttled_time", "percent", "Share of the interval in which they were", Type::f64),
       gauge("power_capped", "", "1 if clocks are lowered to keep a power or current limit"),
       gauge("power_capped_time", "percent", "Share of the interval in which they were", Type::f64),
       counter("ecc_corrected", "events", "Memory errors corrected since the driver loaded"),
       counter("ecc_uncorrected", "events", "Memory errors not corrected, since then"),
       counter("pcie_replays", "events", "PCIe packets that were sent again"),
       counter("xgmi_read", "kB", "Read over the links to other GPUs"),
       counter("xgmi_written", "kB", "Written over the links to other GPUs"),
       gauge("includes_cpu", "", "1 on an MI300A, whose power and energy include the CPU cores")}};
}

std::optional<Identity> Identity::of(const std::string& directory) {
  KernelFile file(directory + "/uevent");
  Identity found{directory};
  bool is_ours = false;
  for (std::string_view lines = file.try_read().value_or(""); !lines.empty();) {
    std::string_view value = take_line(lines);
    const std::string_view key = take_until(value, '=');
    if (key == "DRIVER") is_ours = value == "amdgpu";
    if (key == "PCI_SLOT_NAME") found.address = value;
    if (key == "PCI_ID") found.pci_id = value;
  }
  if (!is_ours || found.address.empty()) return std::nullopt;
  found.name = read_name(directory + "/product_name");
  found.serial_number = read_name(directory + "/serial_number");
  return found;
}

void Identity::put_lost(const Values& row) const {
  put_names(row);
  row.put(Column::reachable, 0);
}

void Identity::put_names(const Values& row) const {
  if (!name.empty()) row.put(Column::name, name);
  if (!serial_number.empty()) row.put(Column::serial_number, serial_number);
  if (is_mi300a(pci_id)) row.put(Column::includes_cpu, 1);
}

Gpu::Gpu(Identity identity, WarningLog& warnings, DirectoryWatch& watch)
    : identity_(std::move(identity)),
      warnings_(&warnings),
      hwmon_(hwmon_of(identity_.directory, watch)),
      has_unclear_meter_(amd_meter(identity_.pci_id, hwmon_) == AmdMeter::unclear),
      device_files_(device_files_of(identity_.directory, watch)),
      table_file_(identity_.directory + "/gpu_metrics", 1 << 16),
      runtime_status_(warnings, identity_.directory + "/power/runtime_status"),
      gpu_busy_(warnings, identity_.directory + "/gpu_busy_percent"),
      memory_busy_(warnings, identity_.directory + "/mem_busy_percent"),
      memory_used_(warnings, identity_.directory + "/mem_info_vram_used"),
      memory_total_(warnings, identity_.directory + "/mem_info_vram_total"),
      partition_(warnings, identity_.directory + "/current_compute_partition"),
      errors_(warnings, first_that_exists(identity_.directory + "/ras/aca_umc",
                                          identity_.directory + "/ras/umc_err_count")),
      power_(warnings, first_that_exists(hwmon_ + "power1_average", hwmon_ + "power1_input")),
      power_limit_(warnings, hwmon_ + "power1_cap") {
  for (const Sensor& sensor : sensors) sensors_.emplace_back(warnings, hwmon_ + sensor.file);
}

void Gpu::sample(const Values& row, GpuState& state) {
  identity_.put_names(row);
  put_memory(row, state);
  MetricsTable table;
  answers_ = true;
  // A read would wake a sleeping GPU. Newer kernels refuse it, also if it has just fallen asleep.
  const auto answered = is_suspended() ? false : read_table(table);
  if (answered.value_or(true)) {
    if (answered) row.put(Column::reachable, 1);
    row.put(Column::suspended, 0);
    put_load(table, row, state);
    put_power(table, row, state);
    put_sensors(table, row);
    if (const Number bits = table[Field::throttle_bits]) put_throttle_bits(*bits, row);
    put_throttle_ticks(table, row);
    put_errors(row);
  } else if (is_suspended()) {
    put_sleep(row, state);
  } else {
    // Nothing more is asked of it, since each read could wait for a timeout.
    row.put(Column::reachable, 0);
    answers_ = false;
  }
  last_table_ = table;
  readings_ = {};
}

void Gpu::read_between_rounds() {
  if (const Number percent = is_suspended() ? 0 : gpu_busy_.number()) readings_.add(*percent);
}

bool Gpu::is_partitioned() {
  return partition_.text().value_or("SPX") != "SPX";
}

bool Gpu::is_suspended() {
  const std::string_view status = runtime_status_.text().value_or("");
  return status == "suspended" || status == "suspending" || status == "resuming";
}

std::optional<bool> Gpu::read_table(MetricsTable& table) {
  const std::string_view bytes = table_file_.poll().value_or("");
  if (bytes.empty()) {
    if (table_file_.error() != 0 && !is_not_offered(table_file_.error())) return false;
    if (gpu_busy_.text()) return true;
    return is_not_offered(gpu_busy_.error()) ? std::nullopt : std::optional(false);
  }
  if (const auto decoded = MetricsTable::decode(bytes)) {
    table = *decoded;
  } else if (!std::exchange(refused_table_, true)) {
    const auto byte = [&](size_t at) {
      return at < bytes.size() ? std::to_string(static_cast<uint8_t>(bytes[at])) : "?";
    };
    warnings_->once(table_file_.path() + " has the unknown layout " + byte(2) + "." + byte(3) +
                    " of " + std::to_string(bytes.size()) +
                    " bytes; energy, throttling and the links' counters are absent");
  }
  return true;
}

void Gpu::put_load(const MetricsTable& table, const Values& row, GpuState& state) {
  const auto percent = [&](Field field, SourceFile& file) {
    return within(table[field] ? table[field] : file.number(), 0, 100);
  };
  std::optional<double> busy = mean_activity(last_table_, table);
  if (!busy) busy = readings_.take();
  if (!busy) busy = percent(Field::gpu_activity, gpu_busy_);
  if (busy) put_busy(*busy, row, state);
  row.put(Column::memory_utilization, percent(Field::memory_activity, memory_busy_));
  row.put(Column::pcie_replays, table[Field::pcie_replays]);
  row.put(Column::xgmi_read, table[Field::xgmi_read]);
  row.put(Column::xgmi_written, table[Field::xgmi_written]);
}

void Gpu::put_sleep(const Values& row, GpuState& state) {
  row.put(Column::reachable, 1);
  row.put(Column::suspended, 1);
  // What the firmware added up before the GPU fell asleep cannot be read now.
  if (!sums_activity()) put_busy(readings_.take().value_or(0), row, state);
}

/// The second die of an MI250 gives 0 for each of these, and the first the figures of both.
void Gpu::put_power(const MetricsTable& table, const Values& row, GpuState& state) {
  if (has_unclear_meter_) return;
  const Number watts = within(table[Field::power], 0, most_microwatts / million);
  row.put(Column::power, within(watts ? *watts * million : power_.number(), 1, most_microwatts));
  row.put(Column::power_limit, within(power_limit_.number(), 1, most_microwatts));

  // Other GPUs with layout 1.3 have 32 bits there, in a unit that is not documented.
  if (table.revision == 3 && !is_mi200(identity_.pci_id)) return;
  const Number steps = within(table[Field::energy], 1, UINT64_MAX >> 4);
  if (!steps) return;
  const uint64_t microjoules = (*steps >> 16) * million + ((*steps & 0xffff) * million >> 16);
  row.put(Column::energy, microjoules);
  // The other die, or the CPU cores, may be another job's.
  if (!has_two_dies(identity_.pci_id) && !is_mi300a(identity_.pci_id)) state.energy = microjoules;
}

void Gpu::put_sensors(const MetricsTable& table, const Values& row) {
  for (size_t index = 0; index < std::size(sensors); ++index) {
    const Sensor& sensor = sensors[index];
    Number value = table[sensor.field];
    if (const Number fine = value ? std::nullopt : sensors_[index].number())
      value = *fine / sensor.in_file;
    if (const Number sane = within(value, sensor.least, sensor.most))
      row.put(sensor.column, *sane * sensor.in_row);
  }
}

void Gpu::put_throttle_bits(uint64_t bits, const Values& row) const {
  constexpr uint64_t power_and_current = 0xffff'ffff;
  constexpr uint64_t heat_and_alarms = uint64_t{0xffff} << 32;
  constexpr uint64_t hot_spot = uint64_t{1} << 36;
  row.put(Column::power_capped, (bits & power_and_current) != 0 ? 1 : 0);
  // Some Radeons set the hot spot's bit even when they are cold.
  if ((bits & heat_and_alarms) == hot_spot && !is_mi100(identity_.pci_id)) return;
  row.put(Column::throttled, (bits & heat_and_alarms) != 0 ? 1 : 0);
}

void Gpu::put_throttle_ticks(const MetricsTable& table, const Values& row) const {
  const uint64_t ticks = rise(last_table_, table, Field::ticks).value_or(0);
  if (ticks == 0) return;
  const auto put = [&](Column flag, Column share, std::initializer_list<Field> causes) {
    uint64_t longest = 0;
    for (const Field cause : causes) {
      const Number held = rise(last_table_, table, cause);
      if (!held) return;
      longest = std::max(longest, std::min(*held, ticks));
    }
    row.put(flag, longest > 0 ? 1 : 0);
    row.put(share, 100 * static_cast<double>(longest) / static_cast<double>(ticks));
  };
  put(Column::power_capped, Column::power_capped_time, {Field::power_ticks});
  put(Column::throttled, Column::throttled_time,
      {Field::prochot_ticks, Field::socket_heat_ticks, Field::regulator_heat_ticks,
       Field::memory_heat_ticks});
}

/// The driver keeps these figures itself, so they do not wake the GPU.
void Gpu::put_memory(const Values& row, GpuState& state) {
  state.memory_total = within(memory_total_.number(), 1, UINT64_MAX);
  if (state.memory_total) state.memory_used = within(memory_used_.number(), 0, *state.memory_total);
  row.put(Column::memory_total, state.memory_total);
  row.put(Column::memory_used, state.memory_used);
}

/// The lines are "ue: N", "ce: N" and, in newer kernels, "de: N". Those deferred errors were not
/// corrected either: their data is poisoned, and has not been used yet.
void Gpu::put_errors(const Values& row) {
  Number uncorrected;
  Number deferred = 0;
  for (std::string_view lines = errors_.text().value_or(""); !lines.empty();) {
    std::string_view line = take_line(lines);
    const std::string_view key = take_word(line);
    if (key == "ce:") row.put(Column::ecc_corrected, errors_.number_in(trimmed(line)));
    if (key == "ue:") uncorrected = errors_.number_in(trimmed(line));
    if (key == "de:") deferred = errors_.number_in(trimmed(line));
  }
  if (uncorrected && deferred) row.put(Column::ecc_uncorrected, *uncorrected + *deferred);
}

}  // namespace tessera::samplers::amdgpu
