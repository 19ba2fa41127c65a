#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "apps/cli/arguments.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "stores/sqlite/checked_copy.hpp"

namespace tessera::backup {
namespace {

/// The daemon must be able to write the copy, whoever restores it.
void give_owner_and_mode(const Fd& copy, const std::string& database) {
  struct stat model{};
  const bool exists = stat(database.c_str(), &model) == 0;
  if (!exists && geteuid() != 0) return;
  if (!exists && stat(parent_of(database).c_str(), &model) != 0)
    throw_errno("cannot read " + parent_of(database));
  if (fchown(copy.get(), model.st_uid, model.st_gid) != 0 ||
      (exists && fchmod(copy.get(), model.st_mode & 0777) != 0))
    throw_errno("cannot give the copy the owner of " + database);
}

/// The database keeps its name meanwhile, or a running store would begin a new one.
void keep_as(const std::string& database, const std::string& kept) {
  if (link(database.c_str(), kept.c_str()) != 0) throw_errno("cannot make " + kept);
  for (const char* suffix : {"-wal", "-shm"}) {
    if (rename((database + suffix).c_str(), (kept + suffix).c_str()) != 0 && errno != ENOENT)
      throw_errno("cannot rename " + database + suffix);
  }
}

int restore_command(const cli::Words& words) {
  const cli::Arguments arguments(
      {.usage = "tessera restore FILE DATABASE",
       .description =
           "Checks a backup, and puts a copy in place of an sqlite store, which may be in use.\n"
           "What was there is kept as DATABASE.replaced.",
       .least_operands = 2,
       .most_operands = 2},
      words);
  if (std::filesystem::is_directory(arguments.operands()[0])) {
    fail<UsageError>(
        "{} is a directory; a history store's backup is a store itself, so move it into "
        "place while the daemon is stopped, or use tessera copy",
        arguments.operands()[0]);
  }
  const std::string database =
      std::filesystem::weakly_canonical(absolute_path(arguments.operands()[1]));
  const std::string kept = database + ".replaced";
  if (path_exists(database) && !std::filesystem::is_regular_file(database))
    fail<UsageError>("{} is not a file", database);
  if (path_exists(database) && path_exists(kept))
    fail<UsageError>("{} is left from an earlier restore: remove it or move it away", kept);

  sqlite::CheckedCopy copy(arguments.operands()[0], database);
  give_owner_and_mode(copy.file(), database);
  const bool replaces = path_exists(database);
  if (replaces) {
    keep_as(database, kept);
  } else {
    // SQLite would apply the -wal of the database that was moved away to the restored one.
    if (path_exists(database + "-wal")) std::filesystem::rename(database + "-wal", kept + "-wal");
    std::filesystem::remove(database + "-shm");
  }
  copy.move_into_place();
  if (replaces) log("the database that was there is now {}", kept);
  return 0;
}

}  // namespace
}  // namespace tessera::backup

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::backup::restore_command);
}
