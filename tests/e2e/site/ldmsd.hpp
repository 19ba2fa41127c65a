// Real LDMS, for the tests and benchmarks that run where ldmsd is on PATH.
#pragma once

#include "tests/e2e/site/daemon.hpp"

namespace tessera::test {

std::string ldms_plugin_folder();
/// Where stock programs find their plugins and transports.
Words ldms_environment();

class Ldmsd {
 public:
  /// `flags` are further ones, such as -a.
  Ldmsd(const Scratch& site, const std::string& name, const std::string& script,
        const Words& flags = {});
  Ldmsd(const Ldmsd&) = delete;
  Ldmsd& operator=(const Ldmsd&) = delete;
  ~Ldmsd();

  /// Kills the one that runs, if any.
  void start();
  bool running() { return process_->running(); }
  pid_t pid() const { return process_->pid(); }
  const std::string& address() const { return address_; }

  bool show_log = true;

 private:
  std::string address_;
  Words command_;
  std::optional<Process> process_;
};

/// The sets are stock/PLUGIN.
std::string sampler_script(const Words& plugins, const std::string& attributes = "",
                           Nanos interval = 100ms);

/// It writes FOLDER/c/SCHEMA. `updater` and `store` are attributes.
std::string aggregator_script(const Words& addresses, const std::string& folder,
                              const Words& schemas,
                              const std::string& updater = "interval=100000 offset=30000",
                              const std::string& store = "buffer=0");

}  // namespace tessera::test
