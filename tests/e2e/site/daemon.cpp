#include "tests/e2e/site/daemon.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "tests/e2e/site/network.hpp"

namespace tessera::test {
namespace {

std::string slurp_if_there(const std::string& path) try {
  return slurp(path);
} catch (const std::system_error&) {
  return "";
}

}  // namespace

Daemon::Daemon(const Scratch& site, std::string name) : site_(site), name_(std::move(name)) {
  if (!path_exists(site / "site.key")) run_tessera({"keygen", site / "site.key"});
  config["producer"] = name_;
  config["state_dir"] = path("state");
  config["security"]["key_file"] = site / "site.key";
}

Daemon::~Daemon() {
  if (show_log) fmt::print("---- log of {} ----\n{}", name_, log());
  const std::vector<pid_t> others = process_ ? children() : std::vector<pid_t>();
  process_.reset();
  eventually([&] { return std::none_of(others.begin(), others.end(), is_alive); }, 2s);
}

Daemon& Daemon::listen() {
  config["listen"] = free_address();
  return *this;
}

Daemon& Daemon::forward(const Words& to, const std::string& timeout) {
  config["forward"]["to"] = Json::arrayValue;
  for (const std::string& address : to) config["forward"]["to"].append(address);
  config["forward"]["every"] = "100ms";
  config["forward"]["timeout"] = timeout;
  return *this;
}

Daemon& Daemon::store(const std::string& plugin) {
  Json::Value& entry = config["stores"].append(Json::objectValue);
  entry["plugin"] = plugin == "slow" ? build_path("tests/lib/libslow_store.so") : plugin;
  entry["options"]["path"] = plugin == "sqlite" ? database()
                             : plugin == "csv"  ? csv_folder()
                                                : path(plugin);
  return *this;
}

Daemon& Daemon::sampler(const std::string& name, const std::string& keys) {
  site_.replace(name_ + "/plugins.d/" + name + ".json", "{" + keys + "}");
  return *this;
}

Daemon& Daemon::trial(const std::string& name, const std::string& interval,
                      const std::string& options, const std::string& keys) {
  return sampler(name,
                 fmt::format(R"("plugin": "{}", "interval": "{}", "options": {{{}}}, {})",
                             build_path("tests/lib/libtrial_sampler.so"), interval, options, keys));
}

void Daemon::write_config() const {
  site_.replace(name_ + "/tesserad.json", config.toStyledString());
}

Daemon& Daemon::start(const Words& environment) {
  write_config();
  earlier_log_ = log();
  // scripts/test --threads names one that is built with TSan.
  const char* chosen = getenv("TESSERA_TEST_DAEMON");
  const std::string program =
      chosen != nullptr && !needs_speed ? chosen : build_path("bin/tesserad");
  Words command = wrapper;
  command.insert(command.end(), {program, "--config", path()});
  process_.emplace(command, environment);
  const bool answers =
      eventually([&] { return !process_->running() || tessera({"ls"}).status == 0; });
  if (!answers || !process_->running()) fail("{} did not start: {}", name_, process_->err());
  return *this;
}

void Daemon::stop() {
  process_->signal(SIGTERM);
  if (const int status = process_->wait(10s).status) fail("{} exited with {}", name_, status);
}

void Daemon::kill() {
  process_->signal(SIGKILL);
  process_->wait();
}

std::string Daemon::log() const {
  return earlier_log_ + (process_ ? process_->err() : "");
}

std::vector<pid_t> Daemon::children(const std::string& text) const {
  std::vector<pid_t> found;
  for (const std::string& name : list_directory("/proc")) {
    const auto other = static_cast<pid_t>(strtol(name.c_str(), nullptr, 10));
    if (other == 0 || process_status(other, "PPid") != std::to_string(pid())) continue;
    if (slurp_if_there("/proc/" + name + "/cmdline").find(text) != std::string::npos) {
      found.push_back(other);
    }
  }
  return found;
}

Outcome Daemon::tessera(Words arguments) const {
  arguments.insert(arguments.end(), {"--config", path()});
  return run_tessera(arguments);
}

Outcome Daemon::reload() const {
  write_config();
  return tessera({"ctl", "reload"});
}

Json::Value Daemon::latest(const std::string& set) const {
  const auto samples = parse_json_lines(tessera({"ls", set, "--format", "json"}).out);
  return samples.empty() ? Json::Value() : samples.front();
}

Json::Value Daemon::health(const std::string& table, const std::string& row) const {
  for (const Json::Value& sample : parse_json_lines(tessera({"status", "--format", "json"}).out)) {
    if (sample["set"] == "tessera_" + table)
      return row.empty() ? sample["values"] : sample["rows"][row];
  }
  return {};
}

bool Daemon::takes_samples(const std::string& set, uint64_t count) const {
  const Json::Value before = latest(set);
  return eventually([&] {
    const Json::Value now = latest(set);
    const uint64_t start = now["epoch"] == before["epoch"] ? before["seq"].asUInt64() : 0;
    return now["seq"].asUInt64() >= start + count;
  });
}

std::string process_status(pid_t pid, const std::string& key) {
  const std::string text = slurp_if_there(fmt::format("/proc/{}/status", pid));
  const size_t at = text.find("\n" + key + ":");
  if (at == std::string::npos) return "";
  const size_t start = at + key.size() + 2;
  return std::string(trimmed(text.substr(start, text.find('\n', start) - start)));
}

std::optional<std::string> find_program(const std::string& name) {
  const char* path = getenv("PATH");
  for (const std::string& folder :
       split(std::string(path != nullptr ? path : "") + ":/usr/sbin", ':')) {
    if (access((folder + "/" + name).c_str(), X_OK) == 0) return folder + "/" + name;
  }
  return std::nullopt;
}

bool is_alive(pid_t pid) {
  const std::string state = process_status(pid, "State");
  return !state.empty() && state[0] != 'Z';
}

size_t count_of(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

bool enter_private_mounts() {
  return unshare(CLONE_NEWNS) == 0 &&
         mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

bool full_run() {
  return getenv("TESSERA_FULL_TESTS") != nullptr;
}

}  // namespace tessera::test
