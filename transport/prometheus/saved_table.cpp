#include "transport/prometheus/saved_table.hpp"

#include <fstream>
#include <utility>

#include "core/base/files.hpp"
#include "core/base/log.hpp"

namespace tessera::prometheus {
namespace {

constexpr Nanos longest_unused = 7 * 24h;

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

void SavedTable::save(Nanos now) {
  for (auto& [key, slot] : entries_) slot.used = std::min(slot.used, now);
  std::erase_if(entries_, [&](const auto& one) { return now - one.second.used > longest_unused; });
  if (!changed_ || (!urgent_ && now < written_ + 1min)) return;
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
