#pragma once

#include <chrono>
#include <optional>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

struct Retention {
  std::optional<std::chrono::nanoseconds> max_age;
  std::optional<int64_t> max_bytes;
};

/// Deletes whole samples, oldest first over all schemas, while the database is over a limit.
/// It stops after some `most_rows` rows, so that one transaction stays short. Needs a write
/// transaction.
void prune(const Database& database, const Retention& retention, int64_t most_rows);

}  // namespace tessera::sqlite
