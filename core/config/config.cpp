#include "core/config/config.hpp"

#include <pwd.h>

#include <tessera/cpu_list.hpp>

#include "core/base/files.hpp"
#include "core/base/pack.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"
#include "core/config/alerts_config.hpp"
#include "core/config/config_keys.hpp"
#include "core/config/keys.hpp"
#include "core/config/plugin_files.hpp"

namespace tessera {
namespace {

using Value = const ConfigValue&;

constexpr const char* node_state_dir = "/run/tessera";
constexpr const char* collector_state_dir = "/var/lib/tessera";
constexpr int64_t node_journal_size = 64 << 20;
constexpr int64_t collector_journal_size = int64_t{8} << 30;
constexpr int64_t least_journal_size = 64 << 10;
constexpr int max_cpu = 8191;

struct MainFile {
  ConfigValue file;
  std::string producer;
  std::string own_folder;
};

/// Reads tesserad.json, or the node's own if it has one.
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
  ForwardConfig forward;
  read_keys(section,
            {
                {"to", [&](Value value) { forward.to = read_endpoints(value); },
                 ConfigKey::Need::required},
                {"every", [&](Value value) { forward.every = value.duration(1ms, 1h); }},
                {"spread", [&](Value value) { forward.spread = value.boolean(); }},
                {"timeout", [&](Value value) { forward.timeout = value.duration(500ms, 1h); }},
            });
  return forward;
}

struct Security : SecurityConfig {
  bool insecure = false;
};

Key read_own_key(const ConfigValue& item, const std::string& directory,
                 const PipelineConfig& pipeline) {
  const std::string path = item.path(directory);
  Key key = item.with_location([&] { return read_key(path); });
  if (key.node && key.node->node != pipeline.producer)
    item.refuse(fmt::format("{} is the key of '{}', and this daemon is '{}'", path, key.node->node,
                            pipeline.producer));
  if (key.node && pipeline.collects)
    item.refuse(
        fmt::format("{} is one node's key, and a relay or a collector needs the site key", path));
  return key;
}

Security read_security(const ConfigValue& section, const std::string& directory,
                       const PipelineConfig& pipeline) {
  Security security;
  std::optional<ConfigValue> key_files;
  const auto read_revoked = [&](Value list) {
    for (const ConfigValue& item : list.items()) {
      const std::string text = item.text();
      security.revoked.push_back(item.with_location([&] { return parse_revocation(text); }));
    }
  };
  read_keys(section, {
                         {"key_file", key_files},
                         {"insecure", [&](Value value) { security.insecure = value.boolean(); }},
                         {"revoked", read_revoked},
                     });
  if (!key_files) return security;
  if (security.insecure) key_files->refuse("give either this or \"insecure\": true, not both");
  for (const ConfigValue& item : key_files->items())
    security.keys.push_back(read_own_key(item, directory, pipeline));
  return security;
}

void require_security(const ConfigValue& link, const Security& security) {
  if (!security.keys.empty() || security.insecure) return;
  link.refuse(
      "this needs security.key_file (make one with 'tessera keygen'), "
      "or \"security\": {\"insecure\": true}");
}

std::vector<int> read_cpus(const ConfigValue& list) {
  std::vector<int> cpus;
  for (const ConfigValue& item : list.items()) {
    const std::string text = item.text_or_number();
    const std::optional<std::vector<int>> listed = parse_cpu_list(text);
    if (!listed) item.refuse(fmt::format("expected CPUs such as \"0-1,64\", not '{}'", text));
    if ((!listed->empty() && listed->back() > max_cpu) || cpus.size() > max_cpu) {
      item.refuse(fmt::format("'{}' is no range of CPUs from 0 to {}", text, max_cpu));
    }
    cpus.insert(cpus.end(), listed->begin(), listed->end());
  }
  if (cpus.empty()) list.refuse("it names no CPU");
  return cpus;
}

std::string read_user(const ConfigValue& value) {
  std::string user = value.text();
  if (getpwnam(user.c_str()) == nullptr) value.refuse(fmt::format("there is no user '{}'", user));
  return user;
}

void add_ports(ProcessConfig& process, Port::Service service, const ConfigValue& list) {
  for (const Endpoint& endpoint : read_endpoints(list))
    add_port(process, {service, endpoint}, list);
}

void read_journal(const ConfigValue& section, PipelineConfig& pipeline) {
  const auto read_size = [&](Value value) {
    pipeline.journal_size = value.size(least_journal_size);
  };
  read_keys(section, {{"max_size", read_size}});
}

void read_prometheus(const ConfigValue& section, ProcessConfig& process) {
  const auto read_listen = [&](Value list) { add_ports(process, Port::Service::prometheus, list); };
  read_keys(section, {{"listen", read_listen, ConfigKey::Need::required}});
}

}  // namespace

Config load_config(const std::string& directory, const std::optional<std::string>& node) {
  const auto [file, producer, own_folder] = read_main_file(directory, node);
  Config config{.pipeline = {.producer = producer, .collects = collects(file)}};
  ProcessConfig& process = config.process;
  PipelineConfig& pipeline = config.pipeline;
  Security security;
  std::optional<ConfigValue> listen;
  std::optional<ConfigValue> forward;
  std::optional<ConfigValue> stores;
  std::optional<ConfigValue> alerts;
  const auto read_listen = [&](Value list) {
    listen = list;
    add_ports(process, Port::Service::native, list);
  };
  const auto read_partners = [&](Value list) {
    if (!listen) list.refuse("only a daemon that listens can have partners");
    pipeline.partners = read_endpoints(list);
  };
  read_keys(
      file,
      {
          ConfigKey("producer"),  // It chooses the file, so read_main_file() has read it.
          {"component_id", [&](Value value) { pipeline.component_id = value.integer(0); }},
          ConfigKey("state_dir"),  // Commands need it alone, so read_state_dir() reads it.
          {"root", [&](Value value) { config.root = value.path(directory); }},
          {"user", [&](Value value) { process.user = read_user(value); }},
          {"cpu_affinity", [&](Value value) { process.cpu_affinity = read_cpus(value); }},
          {"nice", [&](Value value) { process.nice = static_cast<int>(value.integer(-20, 19)); }},
          {"journal", [&](Value value) { read_journal(value, pipeline); }},
          {"listen", read_listen},
          {"forward", forward},
          {"security", [&](Value value) { security = read_security(value, directory, pipeline); }},
          {"stores", stores},
          {"prometheus", [&](Value value) { read_prometheus(value, process); }},
          {"ldms", config.ldms_values.section},
          {"partners", read_partners},
          {"alerts", alerts},
      });

  process.state_dir = read_state_dir(file, directory);
  if (pipeline.journal_size == 0) {
    pipeline.journal_size = pipeline.collects ? collector_journal_size : node_journal_size;
  }
  if (forward) pipeline.forward = read_forward(*forward);
  read_alerts(alerts, directory, pipeline);
  if (listen) require_security(*listen, security);
  if (forward) require_security(*forward, security);
  pipeline.security = {security.keys, security.revoked};
  // Plugins come last, since checking each one starts a process.
  if (stores) pipeline.stores = read_stores(*stores, directory);
  read_sampler_files(directory, own_folder, config);
  return config;
}

std::string digest_of(const Config& config) {
  PipelineConfig pipeline = config.pipeline;
  pipeline.producer = pipeline.digest = "";
  pipeline.component_id.reset();
  pipeline.security.keys.assign(std::min<size_t>(pipeline.security.keys.size(), 1), {});
  pipeline.ldms = config.ldms_for_digest;
  // The digest is published, so it must not help to guess a password.
  for (std::string& url : pipeline.alerts.alertmanagers) {
    const size_t start = url.find("://") + 3;
    if (const size_t end = url.rfind('@', url.find('/', start)); end != std::string::npos)
      url.erase(start, end - start);
  }
  ProcessConfig process = config.process;
  process.state_dir.clear();
  for (Port& port : process.ports) port.endpoint.host.clear();
  const uint64_t hash = stable_hash(pack(pipeline) + pack(process) + pack(config.samplers));
  return fmt::format("{:08x}", static_cast<uint32_t>(hash ^ hash >> 32));
}

void add_port(ProcessConfig& process, const Port& port, const ConfigValue& value) {
  for (const Port& other : process.ports) {
    if (other.endpoint == port.endpoint)
      value.refuse(port.endpoint.text() + " is listened on twice");
  }
  process.ports.push_back(port);
}

std::string find_state_dir(const std::string& directory) {
  return read_state_dir(read_main_file(directory, std::nullopt).file, directory);
}

}  // namespace tessera
