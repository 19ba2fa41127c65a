#include "transport/prometheus/saved_table.hpp"

#include <fstream>
#include <utility>

#include "core/base/files.hpp"
#include "core/base/log.hpp"

namespace tessera::prometheus {
namespace {

constexpr Nanos longest_unused = 7 * 24h;
/// Stands for the time of the next save().
constexpr Nanos just_now = Nanos::max();

}  // namespace

/// Each line is a key, a value, an epoch, and the seconds since the entry was used.
SavedTable::SavedTable(std::string path, Nanos now) : path_(std::move(path)), written_(now) {
  std::ifstream file(path_);
  uint64_t key = 0;
  Entry entry;
  uint32_t unused = 0;
  while (file >> key >> entry.value >> entry.epoch >> unused)
    entries_[key] = {entry, now - unused * 1s};
}

const SavedTable::Entry* SavedTable::find(uint64_t key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.used = just_now;
  return &found->second.entry;
}

void SavedTable::put(uint64_t key, Entry entry, bool urgent) {
  entries_[key] = {entry, just_now};
  changed_ = true;
  urgent_ = urgent_ || urgent;
}

void SavedTable::erase(uint64_t key) {
  if (entries_.erase(key) > 0) changed_ = urgent_ = true;
}

void SavedTable::save(Nanos now) {
  for (auto& [key, slot] : entries_) slot.used = std::min(slot.used, now);
  std::erase_if(entries_, [&](const auto& one) { return now - one.second.used > longest_unused; });
  if (path_.empty() || !changed_ || (!urgent_ && now < written_ + 1min)) return;
  std::string text;
  for (const auto& [key, slot] : entries_) {
    text += fmt::format("{} {} {} {}\n", key, slot.entry.value, slot.entry.epoch,
                        (now - slot.used) / 1s);
  }
  written_ = now;
  urgent_ = false;
  try {
    replace_file(path_, text, false);
    changed_ = failing_ = false;
  } catch (const std::runtime_error& cause) {
    if (!std::exchange(failing_, true)) log("prometheus: {}", cause.what());
  }
}

}  // namespace tessera::prometheus
