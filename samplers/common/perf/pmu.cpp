#include "samplers/common/perf/pmu.hpp"

#include <cmath>

#include "samplers/common/cpu_list.hpp"
#include "samplers/common/directory_watch.hpp"

namespace tessera::samplers::perf {
namespace {

constexpr std::string_view devices = "/sys/bus/event_source/devices/";

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names = DirectoryWatch().list(path);
  std::sort(names.begin(), names.end());
  return names;
}

/// Names come from users, and must not lead out of their folder.
bool is_file_name(std::string_view name) {
  return !name.empty() && name[0] != '.' && name.find('/') == std::string_view::npos;
}

bool is_event_name(std::string_view name) {
  return is_file_name(name) && !name.ends_with(".scale") && !name.ends_with(".unit") &&
         !name.ends_with(".per-pkg") && !name.ends_with(".snapshot");
}

uint64_t* config_word(EventCode& code, std::string_view name) {
  if (name == "config") return &code.config;
  if (name == "config1") return &code.config1;
  return name == "config2" ? &code.config2 : nullptr;
}

/// The bits of a format such as "0-7,32-35", which is written like a CPU list. 0 if malformed.
uint64_t field_mask(std::string_view ranges) {
  uint64_t mask = 0;
  for (const int bit : parse_cpu_list(ranges).value_or(std::vector<int>())) {
    if (bit > 63) return 0;
    mask |= uint64_t{1} << bit;
  }
  return mask;
}

bool gives_field(std::string_view terms, std::string_view field) {
  while (!terms.empty()) {
    std::string_view term = take_until(terms, ',');
    if (trimmed(take_until(term, '=')) == field) return true;
  }
  return false;
}

}  // namespace

perf_event_attr EventCode::attr() const {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = type;
  attr.config = config;
  attr.config1 = config1;
  attr.config2 = config2;
  return attr;
}

std::optional<uint64_t> parse_value(std::string_view text) {
  if (!text.starts_with("0x") && !text.starts_with("0X")) return to_number(text);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), value, 16);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::vector<std::string> Pmu::names(Context context) {
  return list_folder(context.path(devices));
}

std::optional<Pmu> Pmu::find(Context context, const std::string& name) {
  if (!is_file_name(name)) return std::nullopt;
  Pmu pmu(name, context.path(devices) + name);
  const auto text = pmu.attribute("type");
  if (!text) return std::nullopt;
  const auto type = to_number<uint32_t>(*text);
  if (!type) throw std::runtime_error(pmu.path_ + "/type does not hold a number");
  pmu.type_ = *type;
  return pmu;
}

std::optional<std::string> Pmu::attribute(const std::string& relative) const {
  KernelFile file(path_ + "/" + relative);
  if (const auto content = file.try_read()) return std::string(trimmed(*content));
  // ENODEV is what a file gives while its device is being removed.
  const int error = file.error();
  if (error == ENOENT || error == ENOTDIR || error == ENODEV || error == ENAMETOOLONG) return {};
  throw_errno("cannot read " + file.path(), error);
}

std::optional<std::string> Pmu::cpus_file() const {
  for (const char* file : {"cpumask", "cpus"}) {
    if (attribute(file)) return path_ + "/" + file;
  }
  return std::nullopt;
}

std::optional<std::vector<int>> Pmu::cpus() const {
  const auto path = cpus_file();
  if (!path) return std::nullopt;
  CpuListFile file(*path);
  file.refresh();
  return file.cpus();
}

std::vector<std::string> Pmu::event_names() const {
  std::vector<std::string> names = list_folder(path_ + "/events");
  std::erase_if(names, [](const std::string& name) { return !is_event_name(name); });
  return names;
}

std::optional<EventCode> Pmu::event(const std::string& name, std::string_view terms) const {
  const std::string file = "events/" + name;
  const auto own_terms = is_event_name(name) ? attribute(file) : std::nullopt;
  if (!own_terms) return std::nullopt;
  if (own_terms->empty()) throw EncodingError(path_ + "/" + file + " is empty");

  EventCode code{type_};
  for (std::string_view rest = *own_terms; !rest.empty();) {
    const std::string_view term = trimmed(take_until(rest, ','));
    if (!term.ends_with("=?")) {
      apply(code, term);
    } else if (const std::string field(term, 0, term.size() - 2); !gives_field(terms, field)) {
      throw EncodingError("event " + name + " of PMU " + name_ + " needs a value for " + field);
    }
  }
  apply(code, terms);

  code.unit = attribute(file + ".unit").value_or("");
  if (const auto text = attribute(file + ".scale")) {
    code.scale = to_number<double>(*text).value_or(0);
    if (!std::isfinite(code.scale) || code.scale <= 0) {
      throw EncodingError(path_ + "/" + file + ".scale does not hold a positive number");
    }
  }
  return code;
}

EventCode Pmu::encode(std::string_view terms) const {
  EventCode code{type_};
  apply(code, terms);
  return code;
}

bool Pmu::has_field(const std::string& field) const {
  return is_file_name(field) && attribute("format/" + field);
}

void Pmu::set_field(EventCode& code, const std::string& field, uint64_t value) const {
  if (uint64_t* whole = config_word(code, field)) {
    *whole = value;
    return;
  }
  const auto format = is_file_name(field) ? attribute("format/" + field) : std::nullopt;
  if (!format) {
    std::string known = "config, config1, config2";
    for (const std::string& other : list_folder(path_ + "/format")) known += ", " + other;
    throw EncodingError("PMU " + name_ + " has no field '" + field + "'; it has " + known);
  }
  std::string_view ranges = *format;
  uint64_t* word = config_word(code, take_until(ranges, ':'));
  const uint64_t mask = field_mask(ranges);
  if (word == nullptr || mask == 0) {
    throw EncodingError(path_ + "/format/" + field + " names no bits of config to config2");
  }

  // The value's bits are spread over the mask's set bits, lowest first.
  uint64_t placed = 0;
  uint64_t rest = value;
  for (uint64_t bit = 1; bit != 0; bit <<= 1) {
    if ((mask & bit) == 0) continue;
    if ((rest & 1) != 0) placed |= bit;
    rest >>= 1;
  }
  if (rest != 0) {
    throw EncodingError(std::to_string(value) + " does not fit field " + field + " of PMU " +
                        name_ + " (" + *format + ")");
  }
  *word = (*word & ~mask) | placed;
}

void Pmu::apply(EventCode& code, std::string_view terms) const {
  while (!terms.empty()) {
    std::string_view term = take_until(terms, ',');
    const bool bare = term.find('=') == std::string_view::npos;
    const std::string field(trimmed(take_until(term, '=')));
    const auto value = bare ? 1 : parse_value(trimmed(term));
    if (!value) {
      throw EncodingError("'" + std::string(term) + "' for field " + field + " of PMU " + name_ +
                          " is not a 64-bit number");
    }
    set_field(code, field, *value);
  }
}

}  // namespace tessera::samplers::perf
