#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// Keeps one job's data. A sample with its id is kept whole. Of a shared node, only its row in
/// `jobs` and the rows of its CPUs are kept.
class JobFilter {
 public:
  /// Learns from the store where the job ran, if the schema's rows can be told apart by that.
  JobFilter(std::string job_id, Reader& store, const SchemaSummary& schema,
            const Selection& selection, const std::function<void(double)>& progress);

  /// Whether the sample may hold something of the job's.
  bool accepts(const SampleHead& head) const;

  /// Cuts an accepted sample down to the job's share. Returns false if nothing is left.
  bool narrow(Sample& sample) const;

 private:
  /// A time in which the job held the same CPUs on a node.
  struct Holding {
    Period period;
    std::string cpus;
  };
  class Tracker;

  void find_holdings(Reader& store, const Selection& selection,
                     const std::function<void(double)>& progress);
  /// The kernel's list of the CPUs, or null if the job was not there then.
  const std::string* cpus_held(std::string_view producer, Nanos time) const;

  std::string job_id_;
  bool has_job_rows_;
  /// By producer: for each of its `jobs` sets, the holdings in the order of time.
  std::multimap<std::string, std::vector<Holding>, std::less<>> holdings_;
};

}  // namespace tessera::analysis
