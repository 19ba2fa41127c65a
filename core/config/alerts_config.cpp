#include "core/config/alerts_config.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/base/installation.hpp"
#include "core/base/pasted_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/config/config_keys.hpp"
#include "core/config/host_list.hpp"

namespace tessera {
namespace {

using Value = const ConfigValue&;
using Words = std::vector<std::string>;

constexpr size_t most_rules = 256;
constexpr size_t most_name_bytes = 48;

/// Joins the host lists into one.
std::string read_host_lists(Value list) {
  Words host_lists;
  for (const ConfigValue& item : list.items()) {
    // A script that writes the list of drained nodes may find none.
    if (const std::string text = item.text(); !trimmed(text).empty()) {
      item.with_location([&] { return HostList(text); });
      host_lists.push_back(text);
    }
  }
  return join(host_lists, ",");
}

std::string read_word(Value value) {
  std::string word(trimmed(with_plain_blanks(value.text())));
  if (word.empty()) value.refuse("it is empty");
  return word;
}

Words read_words(Value list) {
  Words words;
  for (const ConfigValue& item : list.items()) words.push_back(read_word(item));
  return words;
}

std::string read_rule_name(Value value) {
  std::string name = read_word(value);
  const auto is_plain = [](char letter) {
    return isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
  };
  if (name.size() > most_name_bytes || !std::ranges::all_of(name, is_plain))
    value.refuse(fmt::format("a rule's name has up to {} letters, digits and '_', unlike '{}'",
                             most_name_bytes, name));
  return name;
}

std::string read_severity(Value value) {
  const Words known = {"info", "warning", "critical"};
  std::string severity = lowercase(read_word(value));
  if (std::ranges::count(known, severity) == 0)
    value.refuse(fmt::format("there is no severity '{}'{}", severity, suggestion(severity, known)));
  return severity;
}

/// The threshold is in the metric's own unit, which may be kB or millidegrees, so it takes no
/// other.
std::string read_threshold(Value value, bool must_be_number) {
  std::string text(trimmed(value.text_or_number()));
  const std::optional<double> number = to_number<double>(text);
  if (text.empty() || (must_be_number && !(number && std::isfinite(*number))))
    value.refuse(fmt::format("expected a number, in the metric's own unit, not '{}'", text));
  return text;
}

AlertRule read_rule(Value object) {
  constexpr const char* comparisons[] = {"above",   "at_least", "below",
                                         "at_most", "equal",    "unequal"};
  AlertRule rule;
  std::string figure;
  ConfigKeys keys = {
      {"name", [&](Value value) { rule.name = read_rule_name(value); }, ConfigKey::Need::required},
      {"figure", [&](Value value) { figure = read_word(value); }},
      {"schema", [&](Value value) { rule.schema = read_word(value); }},
      {"metric", [&](Value value) { rule.metric = read_word(value); }},
      {"rows", [&](Value value) { rule.rows = read_words(value); }},
      {"rate", [&](Value value) { rule.of_rate = value.boolean(); }},
      {"for", [&](Value value) { rule.hold = value.duration(0ns, 30 * 24h); }},
      {"nodes",
       [&](Value value) {
         rule.nodes = read_host_lists(value);
         if (rule.nodes.empty()) value.refuse("it names no node; leave it out for all");
       }},
      {"severity", [&](Value value) { rule.severity = read_severity(value); }}};
  for (size_t index = 0; index < std::size(comparisons); ++index) {
    keys.emplace_back(comparisons[index], [&, index](Value value) {
      if (!rule.threshold.empty()) value.refuse("a rule has only one comparison");
      rule.comparison = static_cast<AlertRule::Comparison>(index);
      rule.threshold = read_threshold(
          value, !figure.empty() || rule.of_rate || rule.comparison < AlertRule::Comparison::equal);
    });
  }
  read_keys(object, keys);
  if (rule.threshold.empty())
    object.refuse("it needs one of: " +
                  join({std::begin(comparisons), std::end(comparisons)}, ", "));
  if (figure.empty() ? rule.schema.empty() || rule.metric.empty()
                     : !rule.schema.empty() || !rule.metric.empty())
    object.refuse("it needs either \"figure\", or \"schema\" and \"metric\"");
  if (rule.schema == "figures") figure = std::exchange(rule.metric, "");
  if (figure.empty()) return rule;
  if (!rule.rows.empty() || rule.of_rate) object.refuse("a figure has neither rows nor a rate");
  if (const auto number = to_number<double>(rule.threshold); !number || !std::isfinite(*number))
    object.refuse(fmt::format("a figure is a number, and '{}' is none", rule.threshold));
  rule.schema.clear();
  rule.metric = figure;
  return rule;
}

std::vector<AlertRule> read_rules(Value list) {
  std::vector<AlertRule> rules;
  for (const ConfigValue& item : list.items()) {
    if (rules.size() == most_rules)
      item.refuse(fmt::format("there may be at most {} rules", most_rules));
    AlertRule rule = read_rule(item);
    if (std::ranges::count(rules, rule.name, &AlertRule::name) > 0)
      item.refuse(fmt::format("another rule is named '{}'", rule.name));
    rules.push_back(std::move(rule));
  }
  return rules;
}

/// No error repeats a URL, which may hold a password.
Words read_alertmanagers(Value list) {
  Words urls;
  for (const ConfigValue& item : list.items()) {
    std::string url = read_word(item);
    const size_t host = url.find("://") + 3;
    if ((!url.starts_with("http://") && !url.starts_with("https://")) || host == url.size() ||
        url[host] == '/' || url.find_first_of(" \t\r\n?#") != std::string::npos) {
      item.refuse("expected a URL such as http://mon1:9093");
    }
    // People paste the address of the page or of the API.
    for (const std::string_view end : {"/", "/api/v2/alerts"}) {
      if (url.ends_with(end)) url.resize(url.size() - end.size());
    }
    if (std::ranges::count(urls, url) == 0) urls.push_back(std::move(url));
  }
  return urls;
}

Words read_command(Value list, const std::string& directory) {
  Words words;
  for (const ConfigValue& item : list.items())
    words.push_back(words.empty() ? item.path(directory) : item.text_or_number());
  if (words.empty()) return words;
  if (std::error_code error;
      !std::filesystem::is_regular_file(words[0], error) || access(words[0].c_str(), X_OK) != 0) {
    list.refuse(fmt::format("{} is no program that can be run{}", words[0],
                            words[0].find(' ') != std::string::npos
                                ? "; no shell is used, so give each argument as an item of a list"
                                : ""));
  }
  return words;
}

}  // namespace

void read_alerts(const std::optional<ConfigValue>& section, const std::string& directory,
                 PipelineConfig& pipeline) {
  AlertsConfig& alerts = pipeline.alerts;
  std::optional<bool> enabled;
  std::optional<Nanos> group_wait;
  if (section) {
    read_keys(
        *section,
        {{"silent_after", [&](Value value) { alerts.silent_after = value.duration(1s, 30 * 24h); }},
         {"exempt_nodes", [&](Value value) { alerts.exempt_nodes = read_host_lists(value); }},
         {"enabled", [&](Value value) { enabled = value.boolean(); }},
         {"disable", [&](Value value) { alerts.disabled = read_words(value); }},
         {"gpus_idle_after",
          [&](Value value) { alerts.gpu_idle_after = value.duration(1s, 30 * 24h); }},
         {"group_wait", [&](Value value) { group_wait = value.duration(0ns, 1h); }},
         {"rules", [&](Value value) { alerts.rules = read_rules(value); }},
         {"alertmanager", [&](Value value) { alerts.alertmanagers = read_alertmanagers(value); }},
         {"command", [&](Value value) { alerts.command = read_command(value, directory); }}});
  }
  alerts.group_wait = group_wait.value_or(std::min(alerts.group_wait, alerts.silent_after / 4));
  const bool delivers = !alerts.alertmanagers.empty() || !alerts.command.empty();
  // A relay leaves alerts to the collector, or each would be told twice.
  alerts.is_enabled = enabled.value_or(delivers || !alerts.rules.empty() ||
                                       (pipeline.collects && pipeline.forward.to.empty()));
  if (const std::string helper = companion_path("tessera-notify");
      section && alerts.is_enabled && delivers && access(helper.c_str(), X_OK) != 0) {
    section->refuse("delivering alerts needs " + helper +
                    ", which is in the package tessera-collector");
  }
}

}  // namespace tessera
