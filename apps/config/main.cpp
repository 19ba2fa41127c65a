// Reads tesserad's arguments and configuration, for a start or a reload. Only tesserad starts it.
#include <fcntl.h>

#include "analysis/alerts/rule.hpp"
#include "apps/cli/arguments.hpp"
#include "core/base/companion.hpp"
#include "core/base/files.hpp"
#include "core/base/installation.hpp"
#include "core/base/log.hpp"
#include "core/base/pack.hpp"
#include "core/base/process.hpp"
#include "core/base/resource_limits.hpp"
#include "core/plugin/description.hpp"
#include "core/supervisor/config_messages.hpp"
#include "core/supervisor/process_setup.hpp"
#include "core/supervisor/worker_checks.hpp"
#include "transport/ldms/settings.hpp"

namespace tessera::supervisor {
namespace {

LoadedConfig read_config(const std::string& directory) {
  Config config = load_config(directory);
  ldms::configure(config, directory);
  analysis::check_alerts(config.pipeline.alerts);
  config.pipeline.digest = digest_of(config);
  return {std::move(config), directory, save_descriptions()};
}

ConfigAnswer answer_for_start(int argc, char** argv) {
  std::optional<LoadedConfig> first;
  const int status = cli::run("tesserad", argc, argv, [&](const cli::Words& words) {
    const cli::Arguments arguments(
        {.usage = "tesserad [--config DIR]",
         .description = "Runs a Tessera node, relay or collector in the foreground.\n"
                        "SIGHUP reloads the configuration. SIGTERM flushes and exits.",
         .flags = {{"config", "DIR", "holds tesserad.json and plugins.d", default_config_dir}}},
        words);
    claim_open_files();
    first = read_config(absolute_path(arguments.text("config")));
    return 0;
  });
  if (first) return std::move(*first);
  cli::flush_output();  // the supervisor kills this process once it has the answer
  return Refusal{static_cast<uint8_t>(status)};
}

ConfigAnswer answer_for_reload(const LoadedConfig& running) {
  restore_descriptions(running.descriptions);
  LoadedConfig changed = read_config(running.directory);
  if (changed.config.process != running.config.process) {
    throw UsageError(
        "state_dir, user, cpu_affinity, nice and the addresses to listen on change only with a "
        "restart");
  }
  check_changes_for_worker(changed.config, running.config);
  return changed;
}

ConfigAnswer answer(const std::string& bytes, int argc, char** argv) try {
  if (unpack<std::string>(bytes) != version()) fail("{}", another_release);
  const std::optional<LoadedConfig> running = unpack<ConfigQuestion>(bytes).running;
  return running ? answer_for_reload(*running) : answer_for_start(argc, argv);
} catch (const std::exception& error) {
  return Refusal{1, explain_with_limits(error)};
}

}  // namespace
}  // namespace tessera::supervisor

int main(int argc, char** argv) try {
  using namespace tessera;
  set_log_name("tesserad");
  if (fcntl(first_inherited_fd, F_SETFD, FD_CLOEXEC) < 0) {
    log("tessera-config is started by tesserad, and is not for running by hand");
    return 2;
  }
  ignore_stop_signals();
  if (const auto question = read_question())
    give_answer(pack(supervisor::answer(*question, argc, argv)));
  return 0;
} catch (const std::exception& error) {
  tessera::log_line(tessera::explain_with_limits(error));
  return 1;
}
