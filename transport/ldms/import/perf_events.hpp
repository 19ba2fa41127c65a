// The events of LDMS's perfevent and PAPI samplers, as options of the plugin perfevent.
#pragma once

#include <json/value.h>

#include "transport/ldms/import/script.hpp"

namespace tessera::ldms::import {

/// An event that the plugin has no name for gets a notice on its line.
class PerfEvents {
 public:
  /// A `config` line of perfevent, which adds or deletes one counter.
  void follow_action(Line& line);
  void add_papi(Line& line, const Words& names);

  /// Null without an event.
  Json::Value options() const;

 private:
  struct Counter {
    std::string metric;  ///< LDMS's name for it.
    std::string event;
    std::string cpu;  ///< Empty for all.
  };

  void add_counter(Line& line);

  std::vector<Counter> counters_;
};

}  // namespace tessera::ldms::import
