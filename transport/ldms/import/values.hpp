// Values as ldmsd takes them, in Tessera's spelling. Each blames `line` for one that is not valid.
#pragma once

#include <json/value.h>

#include "core/base/clock.hpp"
#include "transport/ldms/import/script.hpp"

namespace tessera::ldms::import {

constexpr const char* digits = "0123456789";

/// LDMS skips whatever comes before the digits, so that node12 gives 12.
Json::Value number_of(Line& line, const std::string& name, const std::string& typed);

/// The names between an attribute's commas, each once.
Words take_list(Line& line, const std::string& attribute);
Json::Value list_of(const Words& words);

/// A time for a configuration file, and its value unless that is a variable's.
struct Time {
  std::string text;
  std::optional<Nanos> value;
};

/// Microseconds, or a number with a unit.
Time time_of(Line& line, const std::string& name, const std::string& typed);
/// The attributes interval and offset, where the line has them.
void read_schedule(Line& line, std::optional<Time>& interval, std::optional<Time>& offset);

/// HOST:PORT. The transport `xprt` becomes sock, with a notice if it was another.
std::string address_of(Line& line, const std::string& xprt, const std::string& host,
                       const std::string& port);

/// Shell patterns that match what the expression does. Nothing if there are none.
std::optional<Words> patterns_for(const std::string& expression);
/// A shell pattern that matches only this name.
std::string list_pattern_for(const std::string& name);

/// The same addresses, with runs such as n01:411 and n02:411 as n[01-02]:411.
Words as_host_lists(const Words& addresses);

}  // namespace tessera::ldms::import
