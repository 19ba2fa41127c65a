#include "apps/query/store_reader.hpp"

#include <filesystem>

#include "apps/query/clickhouse_reader.hpp"
#include "apps/query/sqlite_reader.hpp"
#include "core/base/error.hpp"

namespace tessera::query {

std::unique_ptr<StoreReader> open_store(const std::string& location) {
  if (location.starts_with("http://") || location.starts_with("https://")) {
#ifdef TESSERA_WITH_CLICKHOUSE
    return open_clickhouse(location);
#else
    throw UsageError("this build cannot read ClickHouse, since it was made without libcurl");
#endif
  }
  if (location.find("://") != std::string::npos) {
    throw UsageError("the URL of a ClickHouse server begins with http:// or https://");
  }
  std::error_code error;
  // SQLite keeps the -wal file beside the target of a link.
  const std::filesystem::path path = std::filesystem::canonical(location, error);
  if (error) fail<UsageError>("cannot open '{}': {}", location, error.message());
  if (!std::filesystem::is_regular_file(path)) {
    fail<UsageError>("{} is not a file: give the path of the sqlite store's database", location);
  }
  return open_sqlite(path);
}

}  // namespace tessera::query
