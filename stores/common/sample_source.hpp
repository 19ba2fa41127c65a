// What a copy reads from.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/reader.hpp"
#include "core/base/text.hpp"
#include "stores/common/sample_sink.hpp"

namespace tessera::stores {

/// Which samples to copy.
struct SourceScope {
  analysis::Period period;
  std::optional<HostList> nodes;
  std::vector<std::string> schemas;  ///< Patterns. None stands for all.

  bool has_schema(const std::string& name) const {
    return schemas.empty() || matches_any(schemas, name);
  }
};

struct SourceListener {
  std::function<void(const std::string&)> note = [](const std::string&) {};
  /// Gets the place and the cause of what cannot be read. The rest is still read.
  std::function<void(const std::string&)> unreadable = [](const std::string&) {};
  std::function<void(double share)> progress = [](double) {};
};

class SampleSource {
 public:
  virtual ~SampleSource() = default;

  /// Sorted, and whether or not they are in the scope.
  virtual std::vector<std::string> schema_names() const = 0;

  /// Writes an hour of every schema, calls reached(), and goes on with the next hour that has
  /// samples. It leaves finish() to the caller.
  virtual void feed(SampleSink& sink) = 0;
};

/// The first whole hour after `time`, or else the last time that there is.
inline Nanos end_of_hour(Nanos time) {
  const std::chrono::hours end = std::chrono::floor<std::chrono::hours>(time) + 1h;
  return end > std::chrono::floor<std::chrono::hours>(Nanos::max()) ? Nanos::max() : Nanos(end);
}

}  // namespace tessera::stores
