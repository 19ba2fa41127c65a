#include "stores/history/retention.hpp"

#include "stores/common/file_system.hpp"
#include "stores/history/head.hpp"
#include "stores/history/snapshot.hpp"

namespace tessera::history {
namespace {

using Written = std::map<std::string, Nanos>;

Written read_written(Connection& head) {
  Written written;
  for (sqlite::Statement& select = head.query("SELECT name, written_ns FROM files"); select.step();)
    written.emplace(select.text(0), select.integer(1));
  return written;
}

/// Does without what a file cannot tell, as on a full disk.
void try_reading(const std::string& directory, const std::string& name,
                 const std::function<void(Connection&)>& action) try {
  Snapshot snapshot(directory);
  snapshot.read([&] { snapshot.with_file(name, action); });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): room must be made all the same
}

/// The oldest first: by its date, or by when it was written if a wrong clock has dated it later.
void sort_by_age(const std::string& directory, std::vector<Usage::File>& files) {
  Written written;
  Nanos now{};
  try_reading(directory, head_name, [&](Connection& head) {
    now = saved_clock(head).now();
    written = read_written(head);
  });
  const Nanos wall = wall_now();
  const auto time_of = [&](const Usage::File& file) {
    const auto found = written.find(file.name);
    const Nanos when_written = wall - (found != written.end() ? now - found->second : 0ns);
    return std::pair(std::min(file.day + day, when_written), file.day);
  };
  std::stable_sort(files.begin(), files.end(), [&](const auto& one, const auto& other) {
    return time_of(one) < time_of(other);
  });
}

}  // namespace

Usage Usage::measure(const std::string& directory, const Limits& limits) {
  Usage usage;
  for (const char* name : {head_name, damaged_head_name})
    usage.head += size_of_file(directory + "/" + name);
  for (const Tier tier : all_tiers) {
    for (DayFile& file : list_days(directory, tier)) {
      const int64_t bytes = size_of_file(directory + "/" + file.name);
      usage.by_tier[static_cast<size_t>(tier)] += bytes;
      usage.files.push_back({std::move(file), bytes});
    }
  }
  usage.free = stores::free_bytes(directory).value_or(INT64_MAX / 2);
  usage.limit = std::min((usage.total() + usage.free) / 100 * limits.disk_share,
                         limits.max_bytes.value_or(INT64_MAX));
  return usage;
}

std::vector<std::string> Retention::find_expired(const Usage& usage, WriteFile& head,
                                                 Nanos now) const {
  Written written = read_written(head);
  std::vector<std::string> expired;
  std::vector<std::string> unknown;
  for (const Usage::File& file : usage.files) {
    const auto entry = written.extract(file.name);
    const std::optional<Nanos> max_age = limits_.max_age[static_cast<size_t>(file.tier)];
    if (entry.empty()) {
      unknown.push_back(file.name);
    } else if (max_age && now - entry.mapped() > *max_age) {
      expired.push_back(file.name);
    }
  }
  if (unknown.empty() && written.empty()) return expired;
  head.in_transaction([&] {
    for (const std::string& name : unknown)
      head.query("INSERT OR IGNORE INTO files VALUES (?, ?)", name, now.count()).run();
    for (const auto& [name, time] : written)
      head.query("DELETE FROM files WHERE name = ?", name).run();
  });
  return expired;
}

Retention::Evicted Retention::make_room(Usage& usage) const {
  Evicted evicted;
  std::vector<Usage::File>& files = usage.files;
  if (usage.total() > usage.limit) sort_by_age(directory_, files);
  while (usage.total() > usage.limit && !files.empty()) {
    const auto& [raw, five_minutes, hourly] = usage.by_tier;
    const auto is_raw = [](const Usage::File& file) { return file.tier == Tier::raw; };
    // The last raw day stays while rollups take more room than it does.
    const Tier tier =
        std::count_if(files.begin(), files.end(), is_raw) > 1 || raw > five_minutes + hourly
            ? Tier::raw
        : five_minutes > 0 ? Tier::five_minutes
                           : Tier::hourly;
    const auto oldest = std::find_if(files.begin(), files.end(),
                                     [&](const Usage::File& file) { return file.tier == tier; });
    if (oldest == files.end()) break;
    int64_t samples = 0;
    if (tier == Tier::raw) {
      try_reading(directory_, oldest->name, [&](Connection& file) {
        samples = file.query("SELECT sum(samples) FROM layouts").number().value_or(0);
      });
    }
    remove_file(directory_ + "/" + oldest->name);
    evicted.samples += static_cast<uint64_t>(samples);
    evicted.files.push_back(*oldest);  // NOLINT(cppcoreguidelines-slicing): its size is not needed
    usage.by_tier[static_cast<size_t>(tier)] -= oldest->bytes;
    usage.free += oldest->bytes;
    files.erase(oldest);
  }
  return evicted;
}

}  // namespace tessera::history
