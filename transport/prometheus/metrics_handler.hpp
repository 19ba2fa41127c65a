#pragma once

#include <map>

#include "analysis/prometheus/counter_history.hpp"
#include "core/pipeline/latest.hpp"
#include "transport/http/server.hpp"
#include "transport/prometheus/exposition.hpp"
#include "transport/prometheus/saved_table.hpp"
#include "transport/prometheus/timestamps.hpp"

namespace tessera::prometheus {

/// Answers /metrics from the latest values.
class MetricsHandler final : public http::Handler {
 public:
  /// `refresh` brings the latest values up to date. What must outlive the worker goes in
  /// `directory`.
  MetricsHandler(const pipeline::Latest& latest, const std::string& directory,
                 transport::Callback refresh);

  http::Response respond(const http::Request& request) override;

 private:
  struct SetHistory {
    CounterHistory counters;
    SetTimestamps timestamps;
  };

  /// Returns the fresh samples that the request asks for. Throws UsageError.
  Exposition scrape(const http::Request& request);
  bool trusts_own_clock(Moment now, const std::map<std::string, Nanos>& clock_offsets);

  const pipeline::Latest& latest_;
  transport::Callback refresh_;
  std::map<std::string, SetHistory> histories_;  ///< By PRODUCER/SET.
  SavedTable wrapped_counters_;
  SavedTable name_owners_;
  ClockCheck clock_check_{Moment::now()};
  bool stamping_ = true;
};

}  // namespace tessera::prometheus
