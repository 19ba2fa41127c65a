#include "stores/sqlite/read_connection.hpp"

#include "stores/sqlite/catalogue.hpp"
#include "stores/sqlite/commit_count.hpp"

namespace tessera::sqlite {
namespace {

/// A -wal that was left by the file which a backup has replaced is as good as none.
bool has_own_wal(const std::string& path) {
  return std::filesystem::exists(path + "-wal") &&
         !has_foreign_wal(Database(path, SQLITE_OPEN_READONLY));
}

}  // namespace

ReadConnection::ReadConnection(const std::string& path)
    : fixed_since_(has_own_wal(path) ? std::nullopt
                                     : std::optional(std::filesystem::last_write_time(path))),
      database_(path, SQLITE_OPEN_READONLY, fixed_since_ ? immutable_uri(path) : "") {
  if (!has_catalogue(database_))
    throw std::runtime_error(path + " was not written by Tessera's sqlite store");
  // Room for one second of a large site, whose rows are not visited in their order on disk.
  database_.execute("PRAGMA cache_size = -16384");
}

void ReadConnection::require_unchanged() const {
  if (fixed_since_ && std::filesystem::last_write_time(database_.path()) != *fixed_since_)
    throw std::runtime_error("a writer opened " + database_.path() +
                             " while it was read: try again");
}

}  // namespace tessera::sqlite
