// Stored samples, whichever engine holds them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/config/host_list.hpp"
#include "core/model/sample.hpp"

namespace tessera::query {

/// From `since` on, and before `until`.
struct Period {
  Nanos since = Nanos::min();
  Nanos until = Nanos::max();
};

/// What is known of a sample before its values are read.
struct SampleHead {
  std::string_view producer;
  std::string_view set;
  Nanos time;
  std::string_view job_id;  ///< Empty when absent.
  std::string_view epoch;   ///< In hexadecimal.
  uint64_t seq = 0;
};

/// Which samples to read, and which parts of them. An empty list of patterns passes everything.
struct Selection {
  std::string schema;
  Period period;
  std::optional<HostList> nodes;
  std::vector<std::string> sets;
  std::vector<std::string> metrics;
  std::vector<std::string> rows;  ///< With any, a sample that has no such row is left out.
  bool newest_first = false;
  std::function<bool(const SampleHead&)> accepts;  ///< A further test, if set.
  std::function<void(double share)> on_progress;   ///< Called now and then, if set.
};

/// For Selection::metrics, where only the heads of samples matter.
inline std::vector<std::string> no_metrics() {
  return {""};
}

/// All that a schema's layouts have had.
struct SchemaSummary {
  std::string name;
  std::vector<Metric> metrics;
  std::string row_name;
  std::vector<Metric> row_metrics;
  std::optional<Nanos> first;  ///< The time of its oldest sample, if it has any.
  std::optional<Nanos> last;

  bool has_rows() const { return !row_metrics.empty(); }
};

/// The first and last times at which a set had a certain row.
struct Sighting {
  std::string producer;
  std::string set;
  Nanos first;
  Nanos last;
};

/// Takes a sample, which it may change or move from. Returns whether it wants more.
using SampleSink = std::function<bool(Sample&)>;

class StoreReader {
 public:
  virtual ~StoreReader() = default;

  /// Sorted by name.
  virtual std::vector<SchemaSummary> schemas() = 0;

  /// Gives samples in the order of time, up to the newest that was stored at the start. Each has
  /// every selected metric of the schema, absent where its own layout lacked it. It may lack those
  /// that other layouts have only in a table's overflow.
  virtual void read(const Selection& selection, const SampleSink& sink) = 0;

  virtual std::vector<Sighting> find_row(const std::string& schema, const std::string& label,
                                         Period period) = 0;
};

/// Opens a store for reading only. Throws UsageError if `location` cannot name one.
std::unique_ptr<StoreReader> open_store(const std::string& location);

}  // namespace tessera::query
