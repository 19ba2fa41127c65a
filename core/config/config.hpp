// A daemon's configuration, checked and with its defaults filled in (tesserad.json(5)).
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/config/config_value.hpp"
#include "core/config/endpoint.hpp"
#include "core/config/keys.hpp"
#include "core/plugin/settings.hpp"

namespace tessera {

struct ForwardConfig {
  std::vector<Endpoint> to;  ///< Empty if the daemon does not forward.
  Nanos every = 1s;
  Nanos timeout = 20s;
  bool spread = false;

  bool operator==(const ForwardConfig&) const = default;
};

/// A site's own alert: a comparison that must hold for a time.
struct AlertRule {
  enum class Comparison : uint8_t { above, at_least, below, at_most, equal, unequal };

  std::string name;
  std::string schema;  ///< Empty for a figure.
  std::string metric;
  std::vector<std::string> rows;  ///< Shell patterns. None stands for all.
  bool of_rate = false;
  Comparison comparison = Comparison::above;
  std::string threshold;  ///< A decimal number, or a text to compare with.
  Nanos hold{};
  std::string nodes;  ///< A host list, or empty for all.
  std::string severity = "warning";

  bool operator==(const AlertRule&) const = default;
};

struct AlertsConfig {
  Nanos silent_after = 1min;
  std::string exempt_nodes;  ///< A host list, or empty.
  bool is_enabled = false;
  Nanos gpu_idle_after = 1h;
  Nanos group_wait = 10s;
  std::vector<std::string> disabled;  ///< Names of built-in rules.
  std::vector<AlertRule> rules;
  std::vector<std::string> alertmanagers;  ///< URLs.
  std::vector<std::string> command;        ///< A program and its arguments, or empty.

  bool operator==(const AlertsConfig&) const = default;
};

struct StoreConfig {
  std::string name;
  std::string plugin;
  std::string path;
  Settings settings;

  bool operator==(const StoreConfig&) const = default;
};

/// The options of a plugin that could not be loaded to check them. Its host does that, if it can.
struct UncheckedOptions {
  std::vector<std::string> words;  ///< KEY=VALUE
  std::string directory;           ///< For relative paths.

  bool operator==(const UncheckedOptions&) const = default;
};

struct SamplerConfig {
  std::string name;
  std::string plugin;
  std::string path;
  Nanos interval = 1s;
  Nanos offset{};
  Nanos timeout = 10s;
  uint64_t max_memory = 256 << 20;
  bool isolate = false;
  Settings settings;
  std::optional<UncheckedOptions> unchecked;

  bool operator==(const SamplerConfig&) const = default;
};

/// An address that the daemon listens on.
struct Port {
  enum class Service : uint8_t { native, prometheus, ldms };

  Service service = Service::native;
  Endpoint endpoint;

  bool operator==(const Port&) const = default;
};

/// The settings that only a restart can change.
struct ProcessConfig {
  std::string state_dir;
  std::vector<Port> ports;
  std::string user;
  std::vector<int> cpu_affinity;
  std::optional<int> nice;

  bool operator==(const ProcessConfig&) const = default;
};

/// The worker's settings, which a reload can change.
struct PipelineConfig {
  std::string producer;
  std::optional<uint64_t> component_id;
  bool collects = false;  ///< It takes the samples of other machines.
  uint64_t journal_size = 0;
  ForwardConfig forward;
  std::vector<Endpoint> partners;
  AlertsConfig alerts;
  SecurityConfig security;
  std::vector<StoreConfig> stores;
  std::string ldms;    ///< Packed by transport/ldms, which alone can read it. Empty if unused.
  std::string digest;  ///< Of the whole configuration. See digest_of().

  bool operator==(const PipelineConfig&) const = default;
};

/// A file in the configuration that this node does not run.
struct SkippedFile {
  std::string file;
  std::string reason;
  bool surprising = false;  ///< Worth a line in the log.
};

/// The values of the key `ldms`, which the core leaves to transport/ldms.
struct LdmsValues {
  std::optional<ConfigValue> section;
  std::map<std::string, ConfigValue> by_sampler;
};

struct Config {
  ProcessConfig process;
  PipelineConfig pipeline;
  std::string root = "/";
  std::vector<SamplerConfig> samplers;
  std::vector<SkippedFile> skipped_files;
  std::vector<std::string> broken_plugins;  ///< They crash or hang when they are loaded.
  LdmsValues ldms_values;
  std::string ldms_for_digest;  ///< pipeline.ldms, without secrets and this node's addresses.
};

constexpr const char* default_config_dir = "/etc/tessera";
constexpr size_t max_samplers = 256;

/// Reads the configuration of `node`, or of this machine. Throws UsageError, which names the
/// file, the line and the cause.
Config load_config(const std::string& directory, const std::optional<std::string>& node = {});

/// Eight hexadecimal digits, which are the same for nodes of one release that are configured alike.
/// It leaves out what tells nodes apart, such as their names and addresses, and all secrets.
std::string digest_of(const Config& config);

/// Adds a port, and refuses `value` if another port has the same address.
void add_port(ProcessConfig& process, const Port& port, const ConfigValue& value);

/// Reads only the keys that it takes to find the running daemon, so that a wrong value of another
/// key does not hide it. Throws UsageError.
std::string find_state_dir(const std::string& directory);

}  // namespace tessera
