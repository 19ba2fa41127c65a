#include "stores/history/backup.hpp"

#include <filesystem>

#include "core/base/files.hpp"
#include "stores/common/directories.hpp"
#include "stores/history/snapshot.hpp"
#include "stores/sqlite/checked_copy.hpp"

namespace tessera::stores {
namespace {

using namespace history;

void copy_bytes(const std::string& from, const std::string& to) {
  std::filesystem::copy_file(from, to);
  if (fsync(open_file(to, O_RDONLY).get()) != 0) throw_errno("cannot sync " + to);
}

void copy_file(const std::string& directory, const std::string& name, const std::string& copy,
               std::vector<std::string>& damaged) {
  const std::string to = copy + "/" + name;
  ensure_directory(parent_of(to));
  Snapshot snapshot(directory, name);
  const std::vector<Damage> damage = snapshot.read([&] {
    snapshot.with_file(name, [&](Connection& file) {
      sqlite::CheckedCopy(file.database(), to).move_into_place();
    });
  });
  if (damage.empty()) return;
  const std::string from = directory + "/" + name;
  damaged.push_back(from + " is damaged");
  copy_bytes(from, to);
  // It has the latest commits.
  if (path_exists(from + "-wal")) copy_bytes(from + "-wal", to + "-wal");
  sync_directory(parent_of(to));
}

}  // namespace

std::vector<std::string> back_up_history(const std::string& directory, const std::string& copy) {
  const std::string draft = fmt::format("{}.{}.part", copy, getpid());
  std::vector<std::string> damaged;
  try {
    // Samples that leave the head meanwhile are then found in the days' files.
    copy_file(directory, head_name, draft, damaged);
    // It comes after the head, so that it lacks nothing that the head's cursor has passed.
    copy_file(directory, jobs_name, draft, damaged);
    for (const Tier tier : all_tiers) {
      for (const DayFile& file : list_days(directory, tier))
        copy_file(directory, file.name, draft, damaged);
    }
    std::filesystem::rename(draft, copy);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove_all(draft, ignored);
    throw;
  }
  sync_directory(parent_of(copy));
  return damaged;
}

}  // namespace tessera::stores
