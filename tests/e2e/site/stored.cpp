#include "tests/e2e/site/stored.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "tests/e2e/site/trial_value.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

/// RFC 4180. The last record is what follows the last line end.
std::vector<std::vector<std::string>> parse_csv(const std::string& text) {
  std::vector<std::vector<std::string>> records = {{""}};
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' && !(quoted && text[at + 1] == '"')) {
      quoted = !quoted;
    } else if (letter == ',' && !quoted) {
      records.back().emplace_back();
    } else if (letter == '\n' && !quoted) {
      records.push_back({""});
    } else {
      records.back().back() += letter;
      if (letter == '"') ++at;
    }
  }
  return records;
}

}  // namespace

std::vector<Line> sql(const std::string& database, const std::string& statement) {
  std::vector<Line> lines;
  sqlite3* handle = nullptr;
  if (sqlite3_open_v2(database.c_str(), &handle, SQLITE_OPEN_READONLY, nullptr) == SQLITE_OK) {
    sqlite3_busy_timeout(handle, 5000);
    const auto add = [](void* all, int count, char** values, char** names) {
      Line& line = static_cast<std::vector<Line>*>(all)->emplace_back();
      for (int i = 0; i < count; ++i) line[names[i]] = values[i] != nullptr ? values[i] : "NULL";
      return 0;
    };
    sqlite3_exec(handle, statement.c_str(), add, &lines, nullptr);
  }
  sqlite3_close(handle);
  return lines;
}

std::vector<Line> csv_lines(const std::string& folder, const std::string& schema,
                            bool still_growing) {
  std::vector<Line> lines;
  for (const std::string& name : list_directory(folder)) {
    if (!name.starts_with(schema + ".") || !name.ends_with(".csv")) continue;
    const auto records = parse_csv(slurp(folder + "/" + name));
    if (!still_growing && records.back() != std::vector<std::string>{""}) fail("{} is torn", name);
    for (size_t i = 1; i + 1 < records.size(); ++i) {
      if (records[i].size() != records[0].size()) fail("line {} of {} is torn", i + 1, name);
      Line& line = lines.emplace_back();
      for (size_t field = 0; field < records[i].size(); ++field)
        line[records[0][field]] = records[i][field];
    }
  }
  return lines;
}

Seqs trial_seqs(const std::vector<Line>& lines) {
  Seqs seqs;
  for (const Line& line : lines) {
    const std::string& set = line.at("set_name");
    const uint64_t seq = std::stoull(line.at("seq"));
    for (const auto& [column, value] : line) {
      // stoull wraps SQLite's negative numbers back to the same 64 bits.
      if (column[0] == 'v' && value != "NULL" &&
          std::stoull(value) != trial_value(set, seq, std::stoull(column.substr(1)))) {
        fail("{} of {} is wrong in sample {}", column, set, seq);
      }
    }
    if (line.at("v0") == "NULL") fail("sample {} of {} has no values", seq, set);
    seqs[line.at("producer") + "/" + set + "/" + line.at("epoch")].push_back(seq);
  }
  for (auto& [identity, numbers] : seqs) std::sort(numbers.begin(), numbers.end());
  return seqs;
}

std::vector<uint64_t> up_to(uint64_t last, uint64_t first) {
  std::vector<uint64_t> numbers(last + 1 - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

DatabaseLock::DatabaseLock(const std::string& database) {
  sqlite3_open(database.c_str(), &database_);
  sqlite3_busy_timeout(database_, 10'000);
  if (sqlite3_exec(database_, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) != SQLITE_OK) {
    sqlite3_close(database_);
    fail("cannot lock {}", database);
  }
}

DatabaseLock::~DatabaseLock() {
  sqlite3_close(database_);
}

}  // namespace tessera::test
