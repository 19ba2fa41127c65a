#include "stores/readers.hpp"

#include <filesystem>

#include "core/base/error.hpp"
#include "stores/clickhouse/reader.hpp"
#include "stores/history/reader.hpp"
#include "stores/sqlite/reader.hpp"

namespace tessera::stores {

std::string describe_locations() {
  return "a history store's directory, an sqlite store's file, or ClickHouse's URL";
}

std::unique_ptr<Reader> open_reader(const ReaderSettings& settings) {
  const std::string& location = settings.location;
  if (location.starts_with("http://") || location.starts_with("https://")) {
#ifdef TESSERA_WITH_CLICKHOUSE
    return open_clickhouse(settings);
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
  if (std::filesystem::is_directory(path)) {
    if (!is_history(path)) fail<UsageError>("the directory {} holds no history store", location);
    return open_history({.location = path, .note = settings.note});
  }
  if (!std::filesystem::is_regular_file(path)) {
    fail<UsageError>("{} is neither a history store's directory nor an sqlite store's file",
                     location);
  }
  return open_sqlite(path);
}

}  // namespace tessera::stores
