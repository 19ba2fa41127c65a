#include "apps/cli/table.hpp"
#include "apps/tessera/commands.hpp"
#include "core/base/log.hpp"
#include "core/plugin/library.hpp"
#include "core/plugin/settings.hpp"

namespace tessera::cli {
namespace {

int list_plugins(Format format) {
  Table report({"name", "role", "summary"});
  int status = 0;
  for (const std::string& name : installed_plugins()) {
    try {
      const Library library(locate_plugin(name));
      report.add({name, name_of(library.role()), library.info().summary});
    } catch (const Unavailable& error) {
      log_line(error.what());
    } catch (const UsageError& error) {
      log_line(error.what());
      status = 1;
    }
  }
  print(report.render(format));
  return status;
}

std::string type_of(const Option& option) {
  if (option.choices.empty()) return name_of(option.type);
  return option.type == OptionType::list ? "list of " + option.choices : option.choices;
}

void print_for_people(const PluginInfo& info, PluginRole role) {
  print(fmt::format("{} ({}): {}\n", info.name, name_of(role), info.summary));
  Table options({"option", "type", "default", "help"});
  for (const Option& option : info.options) {
    options.add({option.name, type_of(option),
                 option.required ? "required" : Entry::text_or_absent(option.fallback.value_or("")),
                 option.help});
  }
  print(options.empty() ? "\nIt has no options.\n" : "\n" + options.render(Format::table));

  const auto print_metrics = [](const std::string& title, const std::vector<Metric>& metrics) {
    Table report({"metric", "type", "kind", "unit", "help"});
    for (const Metric& metric : metrics) {
      report.add({metric.name, name_of(metric.type), name_of(metric.kind),
                  Entry::text_or_absent(metric.unit), metric.help});
    }
    if (!report.empty()) print("\n" + title + ":\n" + report.render(Format::table, "  "));
  };
  for (const Schema& schema : info.schemas) {
    print_metrics("Schema " + schema.name, schema.metrics);
    print_metrics("Schema " + schema.name + ", a row per " + schema.row_name, schema.row_metrics);
  }
}

void print_for_programs(const PluginInfo& info, Format format) {
  Table report({"entry", "schema", "name", "type", "kind", "unit", "default", "required", "help"});
  for (const Option& option : info.options) {
    report.add({"option",
                {},
                option.name,
                type_of(option),
                {},
                {},
                option.fallback ? Entry(*option.fallback) : Entry(),
                Entry::boolean(option.required),
                option.help});
  }
  for (const Schema& schema : info.schemas) {
    for (const auto* metrics : {&schema.metrics, &schema.row_metrics}) {
      for (const Metric& metric : *metrics) {
        report.add({metrics == &schema.metrics ? "metric" : "row_metric",
                    schema.name,
                    metric.name,
                    name_of(metric.type),
                    name_of(metric.kind),
                    Entry::text_or_absent(metric.unit),
                    {},
                    {},
                    metric.help});
      }
    }
  }
  print(report.render(format));
}

}  // namespace

int plugins_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera plugins [NAME]",
       .description = "Lists the sampler and store plugins, or one's options and metrics.\n"
                      "NAME may also be the path of a shared object.",
       .flags = {format_flag()},
       .most_operands = 1},
      words);
  const Format format = format_of(arguments);
  if (arguments.operands().empty()) return list_plugins(format);

  const Library library(locate_plugin(arguments.operands()[0]));
  if (format == Format::table) {
    print_for_people(library.info(), library.role());
  } else {
    print_for_programs(library.info(), format);
  }
  return 0;
}

}  // namespace tessera::cli
