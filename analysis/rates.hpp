#pragma once

#include <map>

#include "analysis/pair_stream.hpp"

namespace tessera::analysis {

/// What becomes of a counter that has a value but no rate, as after a reset.
enum class UnknownRates : uint8_t {
  absent,
  marked,  ///< It is NaN, so that a sum can tell it from a counter that is not measured at all.
};

/// The schema of a sample's rates.
SchemaPtr with_rates(Schema schema);

/// Turns counters into gauges of their growth per second, under the same names.
class Rates {
 public:
  explicit Rates(UnknownRates unknown = UnknownRates::absent) : unknown_(unknown) {}

  /// `later` with each counter as its rate since `earlier`, and that span as its duration. A rate
  /// is absent where either value is, or where the counter was reset. Nothing unless the two are of
  /// one epoch and in order.
  std::optional<Sample> between(const Sample& earlier, const Sample& later);
  /// The same for a sample that has no predecessor. Its duration is 0.
  Sample without_rates(const Sample& sample);
  /// One of the two, as the pair has it.
  Sample of(const SamplePair& pair) { return derive(pair.earlier.get(), *pair.later); }

 private:
  Sample derive(const Sample* earlier, const Sample& later);
  SchemaPtr schema_for(const SchemaPtr& schema);

  UnknownRates unknown_;
  std::map<SchemaPtr, SchemaPtr> schemas_;
};

}  // namespace tessera::analysis
