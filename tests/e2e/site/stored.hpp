// Reading what the stores hold, without any of Tessera's own code.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

struct sqlite3;

namespace tessera::test {

/// A line's fields by column. An SQL NULL is "NULL".
using Line = std::map<std::string, std::string>;

/// None if the database or the table is not there yet.
std::vector<Line> sql(const std::string& database, const std::string& statement);

/// The lines of a schema's files. Throws for a torn line, unless it is the last of a file that
/// is `still_growing`.
std::vector<Line> csv_lines(const std::string& folder, const std::string& schema,
                            bool still_growing = false);

/// The sorted seqs under each "PRODUCER/SET/EPOCH". Throws for a wrong value of the trial sampler.
using Seqs = std::map<std::string, std::vector<uint64_t>>;
Seqs trial_seqs(const std::vector<Line>& lines);

/// 1, 2, ... `last`, or from `first`.
std::vector<uint64_t> up_to(uint64_t last, uint64_t first = 1);

/// Holds a database's write lock for as long as it lives.
class DatabaseLock {
 public:
  explicit DatabaseLock(const std::string& database);
  DatabaseLock(const DatabaseLock&) = delete;
  DatabaseLock& operator=(const DatabaseLock&) = delete;
  ~DatabaseLock();

 private:
  sqlite3* database_ = nullptr;
};

}  // namespace tessera::test
