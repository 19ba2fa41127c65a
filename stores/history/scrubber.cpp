#include "stores/history/scrubber.hpp"

namespace tessera::history {
namespace {

constexpr int64_t most_blocks = 2000;

}  // namespace

std::vector<Damage> Scrubber::step(size_t bytes) {
  if (left_.empty()) {
    if (round_began_ && steady_now() - *round_began_ < day) return {};
    round_began_ = steady_now();
    std::multimap<Nanos, std::string> by_day;
    for (const Tier tier : all_tiers) {
      for (DayFile& file : list_days(directory_, tier))
        by_day.emplace(file.day, std::move(file.name));
    }
    for (auto& [start, name] : by_day) left_.push_back(std::move(name));
    if (left_.empty()) return {};
  }

  static const std::string sql =
      fmt::format("SELECT id, {} FROM blocks WHERE id > ? ORDER BY id LIMIT ?", block_columns);
  const std::string name = left_.back();
  const int64_t first_id = std::exchange(last_id_, 0);
  left_.pop_back();  // so that an error holds up no other file
  Snapshot snapshot(directory_);
  int64_t last_id = 0;
  bool has_more = false;
  std::vector<Damage> damage = snapshot.read([&] {
    std::vector<Part> blocks;
    snapshot.with_file(name, [&](Connection& file) {
      if (first_id == 0) read_layouts(file.database());
      for (sqlite::Statement& select = file.query(sql.c_str(), first_id, most_blocks);
           select.step();)
        blocks.push_back({read_block_info(select, 1), name, select.integer(0)});
    });
    auto block = blocks.begin();
    for (size_t done = 0; block != blocks.end() && done < bytes; ++block) {
      done += snapshot.verify(*block);
      last_id = block->id;
    }
    has_more = block != blocks.end() || std::ssize(blocks) == most_blocks;
  });
  // One report of a file is enough.
  if (has_more && damage.empty() && last_id > first_id) {
    last_id_ = last_id;
    left_.push_back(name);
  }
  return damage;
}

void Scrubber::check_again(const std::string& name) {
  last_id_ = 0;
  left_.push_back(name);
}

}  // namespace tessera::history
