#include "transport/ldms/import/values.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/config/endpoint.hpp"

namespace tessera::ldms::import {
namespace {

/// ldmsd takes any beginning of a unit's name, and "m" for minutes.
std::optional<Nanos> unit_named(const std::string& unit) {
  if (unit.empty() || unit == "us") return 1us;
  if (unit == "ms") return 1ms;
  const std::pair<std::string_view, Nanos> units[] = {{"minutes", 1min},     {"milliseconds", 1ms},
                                                      {"microseconds", 1us}, {"seconds", 1s},
                                                      {"hours", 1h},         {"days", 24h}};
  for (const auto& [name, length] : units) {
    if (name.starts_with(unit)) return length;
  }
  return std::nullopt;
}

/// Without loss, unlike format_duration().
std::string exact_text(Nanos time) {
  const std::pair<Nanos, const char*> units[] = {{1s, "s"}, {1ms, "ms"}};
  for (const auto& [length, name] : units) {
    if (time % length == 0ns) return std::to_string(time / length) + name;
  }
  return std::to_string(time / 1us) + "us";
}

std::optional<std::string> pattern_for_branch(std::string_view rest) {
  std::string pattern = rest.starts_with('^') ? "" : "*";
  if (pattern.empty()) rest.remove_prefix(1);
  const auto add_star = [&] {
    pattern += pattern.ends_with('*') && !pattern.ends_with("\\*") ? "" : "*";
  };
  while (!rest.empty() && rest != "$") {
    size_t length = 1;
    if (rest.starts_with(".*") || rest.starts_with(".+")) {
      if (rest[1] == '+') pattern += '?';
      add_star();
      length = 2;
    } else if (rest[0] == '[' && rest.find(']', 2) != std::string_view::npos &&
               !rest.starts_with("[[")) {
      length = rest.find(']', 2) + 1;
      pattern += rest.substr(0, length);
    } else if (rest[0] == '\\' && rest.size() > 1 && ispunct(static_cast<uint8_t>(rest[1])) != 0) {
      length = 2;
      pattern += list_pattern_for(std::string(1, rest[1]));
    } else if (std::string_view("*+?(){}[\\^$").find(rest[0]) == std::string_view::npos) {
      pattern += rest[0] == '.' ? '?' : rest[0];
    } else {
      return std::nullopt;
    }
    rest.remove_prefix(length);
  }
  if (rest.empty()) add_star();
  // A configuration's lists are split at commas.
  return pattern.empty() || pattern.find(',') != std::string::npos ? std::nullopt
                                                                   : std::optional(pattern);
}

}  // namespace

Json::Value number_of(Line& line, const std::string& name, const std::string& typed) {
  if (has_variable(typed)) {
    line.notice(fmt::format("{} must hold a number and nothing else", typed));
    return typed;
  }
  const size_t start = typed.find_first_of(digits);
  if (start == std::string::npos) return 0;
  const std::string number = typed.substr(start, typed.find_first_not_of(digits, start) - start);
  if (number.size() > 18) line.refuse(name + " has over 18 digits");
  return Json::UInt64{std::stoull(number)};
}

Words take_list(Line& line, const std::string& attribute) {
  Words names;
  for (const std::string& name : split(line.take(attribute).value_or(""), ',')) {
    if (!name.empty() && std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
    if (names.size() > 1000) line.refuse(attribute + "= has over 1000 names");
  }
  return names;
}

Json::Value list_of(const Words& words) {
  Json::Value list(Json::arrayValue);
  for (const std::string& word : words) list.append(word);
  return list;
}

Time time_of(Line& line, const std::string& name, const std::string& typed) {
  if (has_variable(typed)) {
    if (!typed.ends_with('}')) return {typed};
    line.notice(fmt::format("{} is taken to hold microseconds, with no unit", typed));
    return {typed + "us"};
  }
  double number = 0;
  const char* const end = typed.data() + typed.size();
  const auto [unit_at, error] =
      std::from_chars(typed.data(), end, number, std::chars_format::fixed);
  const std::optional<Nanos> unit = unit_named(lowercase({unit_at, end}));
  if (error != std::errc() || !unit || !(std::abs(number) * to_seconds(*unit) <= to_seconds(24h))) {
    line.refuse(
        fmt::format("{}={} is not a time of at most a day, such as 1000000 or 1.5s", name, typed));
  }
  const Nanos value = std::llround(number * static_cast<double>(*unit / 1us)) * 1us;
  return {exact_text(value), value};
}

void read_schedule(Line& line, std::optional<Time>& interval, std::optional<Time>& offset) {
  if (const auto typed = line.take("interval")) interval = time_of(line, "interval", *typed);
  if (const auto typed = line.take("offset")) offset = time_of(line, "offset", *typed);
  if (!interval || !interval->value) return;
  if (*interval->value < 1ms) line.refuse("Tessera's shortest interval is 1ms");
  if (offset && offset->value && std::chrono::abs(*offset->value) >= *interval->value) {
    line.refuse("the offset must be shorter than the interval");
  }
}

std::string address_of(Line& line, const std::string& xprt, const std::string& host,
                       const std::string& port) {
  if (xprt != "sock") {
    line.notice(fmt::format(
        "xprt={} is taken for sock, which alone Tessera speaks: the peer must use it too", xprt));
  }
  const bool ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
  std::string address = (ipv6 ? "[" + host + "]" : host) + ":" + port;
  try {
    if (!has_variable(address)) return parse_endpoint(address).text();
  } catch (const UsageError& cause) {
    line.refuse(cause.what());
  }
  return address;
}

std::optional<Words> patterns_for(const std::string& expression) {
  Words patterns;
  for (const std::string& branch : split(expression, '|')) {
    const std::optional<std::string> pattern = pattern_for_branch(branch);
    if (!pattern) return std::nullopt;
    patterns.push_back(*pattern);
  }
  return patterns.empty() ? Words{"*"} : patterns;
}

std::string list_pattern_for(const std::string& name) {
  std::string pattern = pattern_for_name(name);
  std::replace(pattern.begin(), pattern.end(), ',', '?');
  return pattern;
}

Words as_host_lists(const Words& addresses) {
  Words lists;
  for (size_t i = 0; i < addresses.size();) {
    const std::string& first = addresses[i++];
    const size_t colon = first.find(':');
    const size_t digits_at = first.find_last_not_of(digits, colon - 1) + 1;
    const size_t width = colon - digits_at;
    lists.push_back(first);
    if (has_variable(first) || first.starts_with('[') || width == 0 || width > 9) continue;
    const std::string prefix = first.substr(0, digits_at);
    const std::string port = first.substr(colon);
    const size_t start = std::stoul(first.substr(digits_at, width));
    size_t last = start;
    while (i < addresses.size() &&
           addresses[i] == fmt::format("{}{:0{}}{}", prefix, last + 1, width, port)) {
      ++i;
      ++last;
    }
    if (last > start)
      lists.back() = fmt::format("{0}[{1:0{3}}-{2:0{3}}]{4}", prefix, start, last, width, port);
  }
  return lists;
}

}  // namespace tessera::ldms::import
