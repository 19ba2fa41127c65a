#include <algorithm>

#include "analysis/alerts/rule.hpp"
#include "apps/cli/daemon_client.hpp"
#include "apps/cli/table.hpp"
#include "apps/tessera/commands.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/config/config.hpp"
#include "core/supervisor/worker_checks.hpp"
#include "transport/ldms/settings.hpp"

namespace tessera::cli {
namespace {

std::string describe(const Settings& settings) {
  Words words;
  for (const Setting& setting : settings) {
    words.push_back(setting.name + "=" + join(setting.texts, ","));
  }
  std::sort(words.begin(), words.end());
  return join(words, " ");
}

std::string describe(const SamplerConfig& sampler) {
  std::string text = "every " + format_duration(sampler.interval);
  if (sampler.offset != 0ns) text += ", offset " + format_duration(sampler.offset);
  if (sampler.isolate) text += ", isolated";
  return sampler.settings.empty() ? text : text + ", " + describe(sampler.settings);
}

void describe(const AlertsConfig& alerts, Table& report) {
  std::string text = "silent after " + format_duration(alerts.silent_after);
  if (!alerts.exempt_nodes.empty()) text += ", except " + alerts.exempt_nodes;
  if (!alerts.is_enabled) return report.add({"alerts", {}, {}, text + "; none is raised here"});
  if (!alerts.disabled.empty()) text += "; without " + join(alerts.disabled, ", ");
  if (!alerts.alertmanagers.empty())
    text += fmt::format("; to {} Alertmanager{}", alerts.alertmanagers.size(),
                        alerts.alertmanagers.size() > 1 ? "s" : "");
  if (!alerts.command.empty()) text += "; to " + alerts.command.front();
  report.add({"alerts", {}, {}, text});
  for (const AlertRule& rule : alerts.rules)
    report.add({"rule", rule.name, {}, analysis::describe_rule(rule)});
}

Table describe(const Config& config, const ldms::Settings& ldms) {
  const PipelineConfig& pipeline = config.pipeline;
  Table report({"role", "name", "plugin", "detail"});
  report.add(
      {"producer",
       pipeline.producer,
       {},
       fmt::format("state in {}, journal up to {}, configuration {}", config.process.state_dir,
                   format_size(pipeline.journal_size), digest_of(config))});
  const std::string security = pipeline.security.keys.empty() ? "insecure" : "TLS";
  for (const auto& [service, endpoint] : config.process.ports) {
    if (service == Port::Service::native) report.add({"listen", endpoint.text(), {}, security});
    if (service == Port::Service::prometheus)
      report.add({"prometheus.listen", endpoint.text(), {}, "/metrics"});
  }
  for (const ldms::Listener& listener : ldms.listeners) {
    report.add({"ldms.listen", listener.endpoint.text(), {}, "auth " + listener.auth.method});
  }
  for (const ldms::Pull& pull : ldms.pulls) {
    for (const Endpoint& endpoint : pull.from) {
      report.add(
          {"ldms.pull",
           endpoint.text(),
           {},
           fmt::format("auth {}, every {}", pull.auth.method, format_duration(pull.interval))});
    }
  }
  for (const Endpoint& endpoint : pipeline.forward.to) {
    report.add({"forward",
                endpoint.text(),
                {},
                security + ", every " + format_duration(pipeline.forward.every)});
  }
  for (const Endpoint& endpoint : pipeline.partners) {
    report.add({"partner", endpoint.text(), {}, security});
  }
  if (pipeline.alerts != AlertsConfig()) describe(pipeline.alerts, report);
  for (const StoreConfig& store : pipeline.stores) {
    report.add({"store", store.name, store.plugin, describe(store.settings)});
  }
  for (const SamplerConfig& sampler : config.samplers) {
    std::string detail = describe(sampler);
    for (const ldms::LayoutChoice& choice : ldms.layouts) {
      if (choice.instance == sampler.name) detail += ", as LDMS's " + choice.layout;
    }
    report.add({"sampler", sampler.name, sampler.plugin, detail});
  }
  return report;
}

/// Makes ${HOSTNAME} the name of that node, unless the user has set it to another than this
/// machine's.
void take_host_name_of(const std::string& node) {
  const char* set = getenv("HOSTNAME");
  if (node != short_host_name() && (set == nullptr || set == host_name()))
    setenv("HOSTNAME", node.c_str(), 1);
}

}  // namespace

int check_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera check [--config DIR] [--node NAME] [OPTION...]",
       .description = "Validates a configuration, and says what a node would run.",
       .flags = {config_flag(),
                 {"node", "NAME", "the producer to check it for (default: this one)"},
                 format_flag()}},
      words);
  const Format format = format_of(arguments);
  const std::string directory = absolute_path(arguments.text("config"));
  if (arguments.has("node")) take_host_name_of(arguments.text("node"));
  Config config = load_config(
      directory, arguments.has("node") ? std::optional(arguments.text("node")) : std::nullopt);
  const ldms::Settings ldms = ldms::configure(config, directory);
  analysis::check_alerts(config.pipeline.alerts);
  check_for_worker(config);
  for (const SkippedFile& file : config.skipped_files)
    log("passing over {}: {}", file.file, file.reason);
  print(describe(config, ldms).render(format));
  return config.broken_plugins.empty() ? 0 : 1;
}

}  // namespace tessera::cli
