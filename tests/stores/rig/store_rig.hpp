// Feeding a shipped store, and reading what it wrote.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plugin/store_instance.hpp"
#include "tests/support/program.hpp"

namespace tessera::test {

struct SampleSpec {
  Schema schema;
  /// One for each field, the rows' after the set's own, written as text. "-" is absent.
  Words values;
  Words labels;
  uint64_t seq = 1;
  std::optional<Nanos> time;  ///< By default `seq` seconds after 1970.
  std::string producer = "n1";
  std::string job_id;
  std::optional<uint64_t> component_id;
  uint64_t app_id = 0;
};

/// The set is named after the schema, and its epoch is 0xab.
Sample sample_of(const SampleSpec& spec);

/// A schema with `count` counters, PREFIX0 and so on.
Schema wide_schema(const std::string& name, size_t count, const std::string& prefix = "m");

/// A shipped store. Each call throws what the plugin reports.
class StoreRig {
 public:
  /// `options` are KEY=VALUE words. By default the store is named after the plugin.
  StoreRig(const std::string& plugin, const Words& options, const std::string& name = "",
           const std::string& state_file = "");

  void write(const SampleSpec& spec) { instance_.write(sample_of(spec)); }
  StoreInstance* operator->() { return &instance_; }

 private:
  Library library_;
  StoreInstance instance_;
};

/// The rows that SQL gives, with '|' between the values and NULL spelled out.
Words sql_rows(const std::string& database, const std::string& sql);

/// The paths of a directory's CSV files, sorted.
Words csv_files(const std::string& directory);
/// The lines of those files, without each one's first. Throws if the last line of one is torn.
Words csv_lines(const std::string& directory);

}  // namespace tessera::test
