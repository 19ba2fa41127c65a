#include "core/config/config.hpp"

#include <pwd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/config/config_value.hpp"
#include "core/config/host_list.hpp"
#include "core/config/json_source.hpp"
#include "core/config/plugin_files.hpp"
#include "core/config/site_key.hpp"
#include "core/model/limits.hpp"

namespace tessera {
namespace {

constexpr const char* node_state_dir = "/run/tessera";
constexpr const char* collector_state_dir = "/var/lib/tessera";
constexpr int64_t node_journal_size = 64 << 20;
constexpr int64_t collector_journal_size = int64_t{8} << 30;
constexpr int64_t least_journal_size = 64 << 10;
constexpr int max_cpu = 8191;

void check_producer(const std::string& name) {
  if (name.empty() || name.size() > limits::name_bytes || name.find('/') != std::string::npos ||
      name == "." || name == "..") {
    fail<UsageError>("'{}' cannot name a producer: it takes 1 to {} bytes, and no '/'", name,
                     limits::name_bytes);
  }
}

struct MainFile {
  ConfigValue file;
  std::string producer;
  std::string own_folder;
};

/// tesserad.json, or the node's own if it has one.
MainFile read_main_file(const std::string& directory, const std::optional<std::string>& node) {
  MainFile main{ConfigValue::read_file(directory + "/tesserad.json"),
                node.value_or(short_host_name())};
  const auto take_producer = [&] {
    if (const auto item = main.file.find("producer")) {
      main.producer = item->text();
      item->with_location([&] { check_producer(main.producer); });
    }
  };
  if (!node) take_producer();
  check_producer(main.producer);
  main.own_folder = directory + "/nodes/" + main.producer;
  if (const std::string own = main.own_folder + "/tesserad.json"; path_exists(own)) {
    main.file = ConfigValue::read_file(own);
    take_producer();
  }
  return main;
}

bool collects(const ConfigValue& file) {
  const std::optional<ConfigValue> ldms = file.find("ldms");
  return file.find("listen") || (ldms && ldms->find("pull"));
}

std::string read_state_dir(const ConfigValue& file, const std::string& directory) {
  if (const auto item = file.find("state_dir")) return item->path(directory);
  return collects(file) ? collector_state_dir : node_state_dir;
}

ForwardConfig read_forward(const ConfigValue& section) {
  section.allow_keys({"to", "every", "spread", "timeout"});
  ForwardConfig forward{.to = read_endpoints(section.require("to"))};
  if (const auto item = section.find("every")) forward.every = item->duration(1ms, 1h);
  if (const auto item = section.find("timeout")) forward.timeout = item->duration(500ms, 1h);
  if (const auto item = section.find("spread")) forward.spread = item->boolean();
  return forward;
}

AlertsConfig read_alerts(const ConfigValue& section) {
  section.allow_keys({"silent_after", "exempt_nodes"});
  AlertsConfig alerts;
  if (const auto item = section.find("silent_after"))
    alerts.silent_after = item->duration(1s, 30 * 24h);
  if (const auto list = section.find("exempt_nodes")) {
    std::vector<std::string> host_lists;
    for (const ConfigValue& item : list->items()) {
      // A script that writes the list of drained nodes may find none.
      if (const std::string text = item.text(); !trimmed(text).empty()) {
        item.with_location([&] { return HostList(text); });
        host_lists.push_back(text);
      }
    }
    alerts.exempt_nodes = join(host_lists, ",");
  }
  return alerts;
}

std::vector<std::string> read_keys(const ConfigValue& file, const std::string& directory) {
  std::vector<std::string> keys;
  bool insecure = false;
  if (const auto section = file.find("security")) {
    section->allow_keys({"key_file", "insecure"});
    if (const auto item = section->find("insecure")) insecure = item->boolean();
    if (const auto list = section->find("key_file")) {
      if (insecure) list->refuse("give either this or \"insecure\": true, not both");
      for (const ConfigValue& item : list->items()) {
        const std::string path = item.path(directory);
        keys.push_back(item.with_location([&] { return read_key(path); }));
      }
    }
  }
  for (const char* key : {"listen", "forward"}) {
    if (const auto item = file.find(key); item && keys.empty() && !insecure) {
      item->refuse(
          "this needs security.key_file (make one with 'tessera keygen'), "
          "or \"security\": {\"insecure\": true}");
    }
  }
  return keys;
}

std::vector<int> read_cpus(const ConfigValue& list) {
  std::vector<int> cpus;
  for (const ConfigValue& item : list.items()) {
    for (const std::string& range : split(item.text_or_number(), ',')) {
      const std::vector<std::string> ends = split(range, '-');
      if (ends.empty() || ends.size() > 2) item.refuse("expected CPUs such as \"0-1,64\"");
      const int64_t first = item.with_location([&] { return parse_integer(ends.front()); });
      const int64_t last = item.with_location([&] { return parse_integer(ends.back()); });
      if (first > last || last > max_cpu || cpus.size() > max_cpu) {
        item.refuse(fmt::format("'{}' is no range of CPUs from 0 to {}", range, max_cpu));
      }
      for (int64_t cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<int>(cpu));
    }
  }
  if (cpus.empty()) list.refuse("it names no CPU");
  return cpus;
}

ProcessConfig read_process(const ConfigValue& file, const std::string& directory) {
  ProcessConfig process{.state_dir = read_state_dir(file, directory)};
  const auto add_ports = [&](Port::Service service, const ConfigValue& list) {
    for (const Endpoint& endpoint : read_endpoints(list))
      add_port(process, {service, endpoint}, list);
  };
  if (const auto list = file.find("listen")) add_ports(Port::Service::native, *list);
  if (const auto section = file.find("prometheus")) {
    section->allow_keys({"listen"});
    add_ports(Port::Service::prometheus, section->require("listen"));
  }
  if (const auto item = file.find("cpu_affinity")) process.cpu_affinity = read_cpus(*item);
  if (const auto item = file.find("nice")) process.nice = static_cast<int>(item->integer(-20, 19));
  if (const auto item = file.find("user")) {
    process.user = item->text();
    if (getpwnam(process.user.c_str()) == nullptr) {
      item->refuse(fmt::format("there is no user '{}'", process.user));
    }
  }
  return process;
}

/// Where a tesserad.json that cannot be read properly seems to put the state. Empty if nowhere.
std::string guess_state_dir(const std::string& directory) try {
  const std::string text = normalise_text(read_file(directory + "/tesserad.json", 1 << 20));
  constexpr std::string_view key = "\"state_dir\"";
  std::vector<std::string> guesses;
  for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
    const size_t value_end = text.find('"', text.find('"', at + key.size()) + 1);
    const std::string alone = "{" + text.substr(at, value_end + 1 - at) + "}";
    guesses.push_back(read_state_dir(ConfigValue::parse("", alone), directory));
  }
  if (guesses.empty()) guesses = {node_state_dir, collector_state_dir};
  for (const std::string& guess : guesses) {
    if (path_exists(guess + "/control.sock")) return guess;
  }
  return "";
} catch (const std::exception&) {
  return "";
}

}  // namespace

Config load_config(const std::string& directory, const std::optional<std::string>& node) {
  const auto [file, producer, own_folder] = read_main_file(directory, node);
  file.allow_keys({"producer", "component_id", "state_dir", "root", "user", "cpu_affinity", "nice",
                   "journal", "listen", "forward", "security", "stores", "prometheus", "ldms",
                   "partners", "alerts"});

  Config config{.process = read_process(file, directory), .pipeline = {.producer = producer}};
  PipelineConfig& pipeline = config.pipeline;
  if (const auto item = file.find("root")) config.root = item->path(directory);
  if (const auto item = file.find("component_id")) pipeline.component_id = item->integer(0);
  config.ldms_values.section = file.find("ldms");
  pipeline.collects = collects(file);
  pipeline.journal_size = pipeline.collects ? collector_journal_size : node_journal_size;
  if (const auto section = file.find("journal")) {
    section->allow_keys({"max_size"});
    if (const auto item = section->find("max_size")) {
      pipeline.journal_size = item->size(least_journal_size);
    }
  }
  if (const auto section = file.find("forward")) pipeline.forward = read_forward(*section);
  if (const auto list = file.find("partners")) {
    if (!file.find("listen")) list->refuse("only a daemon that listens can have partners");
    pipeline.partners = read_endpoints(*list);
  }
  if (const auto section = file.find("alerts")) pipeline.alerts = read_alerts(*section);
  pipeline.keys = read_keys(file, directory);
  if (const auto list = file.find("stores")) pipeline.stores = read_stores(*list, directory);
  read_sampler_files(directory, own_folder, config);
  return config;
}

void add_port(ProcessConfig& process, const Port& port, const ConfigValue& item) {
  for (const Port& other : process.ports) {
    if (other.endpoint == port.endpoint)
      item.refuse(port.endpoint.text() + " is listened on twice");
  }
  process.ports.push_back(port);
}

std::string find_state_dir(const std::string& directory) try {
  return read_state_dir(read_main_file(directory, std::nullopt).file, directory);
} catch (const UsageError& cause) {
  std::string guess = guess_state_dir(directory);
  if (guess.empty()) throw;
  log("{}; asking the daemon in {}", cause.what(), guess);
  return guess;
}

}  // namespace tessera
