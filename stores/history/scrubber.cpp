#include "stores/history/scrubber.hpp"

namespace tessera::history {
namespace {

constexpr int64_t most_blocks = 2000;

}  // namespace

std::vector<Damage> Scrubber::step(size_t bytes) {
  if (left_.empty()) {
    if (round_began_ && steady_now() - *round_began_ < day) return {};
    round_began_ = steady_now();
    for (const Tier tier : all_tiers) {
      for (DayFile& file : list_days(directory_, tier)) left_.push_back(std::move(file));
    }
    std::stable_sort(left_.begin(), left_.end(),
                     [](const DayFile& one, const DayFile& other) { return one.day < other.day; });
    if (left_.empty()) return {};
  }

  static const std::string sql =
      fmt::format("SELECT id, {} FROM blocks WHERE id > ? ORDER BY id LIMIT ?", block_columns);
  const std::string& name = left_.back().name;
  Snapshot snapshot(directory_);
  int64_t last_id = 0;
  bool has_more = false;
  std::vector<Damage> damage = snapshot.read([&] {
    std::vector<Part> blocks;
    snapshot.with_file(name, [&](Connection& file) {
      if (last_id_ == 0) read_layouts(file.database());
      for (sqlite::Statement& select = file.query(sql.c_str(), last_id_, most_blocks);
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
  has_more = has_more && damage.empty() && last_id > last_id_;
  last_id_ = has_more ? last_id : 0;
  if (!has_more) left_.pop_back();
  return damage;
}

}  // namespace tessera::history
