// What the files that measure the daemon's health share.
#pragma once

#include <functional>

#include "core/host/schedule.hpp"
#include "core/pipeline/health_set.hpp"

namespace tessera::pipeline {

/// The metrics of a health set, each with the way to get its value from a `Status`.
template <class Status>
struct HealthTable {
  struct Column {
    Metric metric;
    std::function<HealthValue(const Status&)> value_of;
  };

  std::string name;
  std::string row_name;  ///< Empty for a set without rows.
  std::vector<Column> columns;

  Schema schema() const {
    std::vector<Metric> metrics;
    metrics.reserve(columns.size());
    for (const Column& column : columns) metrics.push_back(column.metric);
    return row_name.empty() ? Schema{name, metrics} : Schema{name, {}, row_name, metrics};
  }

  std::vector<HealthValue> values_of(const Status& status) const {
    std::vector<HealthValue> values;
    values.reserve(columns.size());
    for (const Column& column : columns) values.push_back(column.value_of(status));
    return values;
  }
};

inline Metric ok_metric() {
  return gauge("ok", "", "0 if something is wrong");
}

inline Metric detail_metric() {
  return text("detail", 384, "What is wrong, or worth knowing", Kind::gauge);
}

inline Metric state_metric() {
  return text("state", 16, "State", Kind::gauge);
}

inline std::optional<int64_t> only_if(bool condition, int64_t value) {
  return condition ? std::optional(value) : std::nullopt;
}

inline std::optional<int64_t> in_seconds(std::optional<Nanos> duration) {
  return duration ? std::optional(*duration / 1s) : std::nullopt;
}

/// A loss counts as something wrong for this long. Its total stays.
constexpr Nanos loss_counts_for = 1h;

/// The wall clock may have been wrong at either time, so a time in the future expires too.
inline bool is_recent(Nanos then, host::Moment now) {
  return then != 0ns && std::chrono::abs(now.wall - then) < loss_counts_for;
}

}  // namespace tessera::pipeline
