#pragma once

#include <map>

#include "core/model/sample.hpp"

namespace tessera::derive {

/// Turns counters into gauges of their growth per second, under the same names.
class Rates {
 public:
  /// `later` with each counter as its rate since `earlier`, and that span as its duration. A rate
  /// is absent where either value is, or where the counter was reset. Nothing unless the two are of
  /// one epoch and in order.
  std::optional<Sample> between(const Sample& earlier, const Sample& later);

 private:
  SchemaPtr schema_for(const SchemaPtr& schema);

  std::map<SchemaPtr, SchemaPtr> schemas_;
};

}  // namespace tessera::derive
