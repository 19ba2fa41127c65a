// A daemon's configuration, checked and with its defaults filled in (tesserad.json(5)).
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/clock.hpp"
#include "core/config/document.hpp"
#include "core/config/endpoint.hpp"
#include "core/plugin/settings.hpp"

namespace tessera {

struct ForwardConfig {
  std::vector<Endpoint> to;  ///< Empty if the daemon does not forward.
  Nanos every = 1s;
  Nanos timeout = 20s;
  bool spread = false;

  bool operator==(const ForwardConfig&) const = default;
};

struct AlertsConfig {
  Nanos silent_after = 1min;
  std::string exempt_nodes;  ///< A host list, or empty.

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

/// What only a restart can change.
struct ProcessConfig {
  std::string state_dir;
  std::vector<Port> ports;
  std::string user;
  std::vector<int> cpu_affinity;
  std::optional<int> nice;

  bool operator==(const ProcessConfig&) const = default;
};

/// What the worker needs besides.
struct PipelineConfig {
  std::string producer;
  std::optional<uint64_t> component_id;
  bool collects = false;  ///< It takes the samples of other machines.
  uint64_t journal_size = 0;
  ForwardConfig forward;
  std::vector<Endpoint> partners;
  AlertsConfig alerts;
  std::vector<std::string> keys;  ///< The secrets themselves. Empty for links without TLS.
  std::vector<StoreConfig> stores;
  std::string ldms;  ///< Packed by transport/ldms, which alone can read it. Empty if unused.

  bool operator==(const PipelineConfig&) const = default;
};

/// A file in the configuration that this node does not run.
struct PassedOver {
  std::string file;
  std::string reason;
  bool surprising = false;  ///< Worth a line in the log.
};

/// The values of the key `ldms`, which the core leaves to transport/ldms.
struct LdmsItems {
  std::optional<Item> section;
  std::map<std::string, Item> by_sampler;
};

struct Config {
  ProcessConfig process;
  PipelineConfig pipeline;
  std::string root = "/";
  std::vector<SamplerConfig> samplers;
  std::vector<PassedOver> passed_over;
  std::vector<std::string> broken_plugins;  ///< They crash or hang when they are loaded.
  LdmsItems ldms_items;
};

constexpr const char* default_config_dir = "/etc/tessera";
constexpr size_t max_samplers = 256;

/// Reads the configuration of `node`, or of this machine. Throws UsageError, which names the
/// file, the line and the cause.
Config load_config(const std::string& directory, const std::optional<std::string>& node = {});

/// Adds a port, and blames `item` if the address is in use for another.
void add_port(ProcessConfig& process, const Port& port, const Item& item);

/// Reads no more than it takes to find the running daemon, even from a file that has since been
/// spoilt.
std::string find_state_dir(const std::string& directory);

inline auto members(Setting& x) {
  return std::tie(x.name, x.number, x.texts);
}
inline auto members(UncheckedOptions& x) {
  return std::tie(x.words, x.directory);
}
inline auto members(Port& x) {
  return std::tie(x.service, x.endpoint);
}
inline auto members(ForwardConfig& x) {
  return std::tie(x.to, x.every, x.timeout, x.spread);
}
inline auto members(AlertsConfig& x) {
  return std::tie(x.silent_after, x.exempt_nodes);
}
inline auto members(StoreConfig& x) {
  return std::tie(x.name, x.plugin, x.path, x.settings);
}
inline auto members(PipelineConfig& x) {
  return std::tie(x.producer, x.component_id, x.collects, x.journal_size, x.forward, x.partners,
                  x.alerts, x.keys, x.stores, x.ldms);
}

}  // namespace tessera
