// What a server holds of each day, and the room that is left there.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "stores/clickhouse/server.hpp"

namespace tessera::clickhouse {

struct Partition {
  int64_t rows = 0;
  int64_t bytes = 0;
  /// A table numbers its inserts. Merges keep the least and the greatest number.
  int64_t first_block = 0;
  int64_t last_block = 0;
  int64_t modified = 0;  ///< Seconds since 1970, by the server's clock.
  std::string path;      ///< Of one of its parts.
};

/// By table and day.
using Partitions = std::map<std::pair<std::string, int64_t>, Partition>;

/// Those of the database whose names are numbers.
Partitions list_partitions(Server& server);

/// The free bytes of the disks that hold the partitions. Nothing from a release that cannot tell.
std::optional<int64_t> free_space(Server& server, const Partitions& partitions);

}  // namespace tessera::clickhouse
