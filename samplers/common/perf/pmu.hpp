// Finding PMUs in sysfs, and encoding their events. All of this allocates and opens files.
#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string>
#include <vector>

#include <tessera/context.hpp>

namespace tessera::samplers::perf {

/// A field that the PMU lacks, a value that does not fit, or a term or format that is malformed.
struct EncodingError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// What to count.
struct EventCode {
  uint32_t type = 0;
  uint64_t config = 0;
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  double scale = 1;  ///< Count times scale is in `unit`.
  std::string unit;

  /// An attribute with the size, type and configs filled in, and all else zero.
  perf_event_attr attr() const;
};

/// A decimal number, or a hexadecimal one after "0x".
std::optional<uint64_t> parse_value(std::string_view text);

/// A folder of /sys/bus/event_source/devices.
class Pmu {
 public:
  /// Every PMU's name, sorted.
  static std::vector<std::string> names(Context context);
  /// Returns nothing if there is no such PMU. Call it again after a rebind, which changes the type.
  static std::optional<Pmu> find(Context context, const std::string& name);

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  uint32_t type() const { return type_; }

  /// A file's content without the newline, such as attribute("caps/pmu_name").
  std::optional<std::string> attribute(const std::string& relative) const;

  /// The path of `cpumask` (one CPU for each package or device) or else of `cpus` (the cores of
  /// one type). Nothing if the PMU has neither, and so counts on every CPU.
  std::optional<std::string> cpus_file() const;
  std::optional<std::vector<int>> cpus() const;

  /// The events in events/, sorted, without their .scale and .unit files and the like.
  std::vector<std::string> event_names() const;
  /// A named event with its scale and unit, or nothing if the PMU lacks it. `terms` are applied
  /// after its own, and must give every field that its file leaves open ("core=?").
  std::optional<EventCode> event(const std::string& name, std::string_view terms = "") const;
  /// Encodes an event from terms alone, such as "event=0x3c,umask=1,edge". A bare field is set to
  /// 1.
  EventCode encode(std::string_view terms) const;

  bool has_field(const std::string& field) const;
  /// Replaces a field of format/, or the whole of "config", "config1" or "config2".
  void set_field(EventCode& code, const std::string& field, uint64_t value) const;

 private:
  Pmu(std::string name, std::string path) : name_(std::move(name)), path_(std::move(path)) {}

  void apply(EventCode& code, std::string_view terms) const;

  std::string name_;
  std::string path_;
  uint32_t type_ = 0;
};

}  // namespace tessera::samplers::perf
