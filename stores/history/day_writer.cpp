#include "stores/history/day_writer.hpp"

#include "core/base/files.hpp"

namespace tessera::history {
namespace {

constexpr size_t most_open_files = 12;

}  // namespace

void insert_block(Connection& file, const Block& block, LayoutChanges& layouts) {
  static const std::string sql = fmt::format(
      "INSERT INTO blocks ({}, checksum, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      block_columns);
  sqlite::Statement& insert = file.query(sql.c_str());
  bind_block_info(insert, block);
  insert.bind(10, checksum_of(block, block.data));
  insert.bind(11, sqlite::Blob{block.data});
  insert.run();
  layouts.add(block.layout, block.definition, block.schema, block.period, block.samples);
}

DayFile DayWriter::file_for(Tier tier, Nanos time) const {
  DayFile whole = day_file(tier, time);
  if (path_exists(directory_ + "/" + whole.name)) return whole;
  bool has_coarser = false;
  for (const Tier other : all_tiers) {
    for (const DayFile& file : list_days(directory_, other)) {
      if (file.day != whole.day) continue;
      if (other <= tier && !file.is_partial) return whole;
      has_coarser = has_coarser || other > tier;
    }
  }
  return has_coarser ? day_file(tier, time, true) : whole;
}

void DayWriter::write(const std::string& name,
                      const std::vector<const Replacement*>& replacements) {
  if (files_.size() >= most_open_files && !files_.contains(name)) close_files();
  OpenFile& open = files_[name];
  open.used = steady_now();
  if (open.file && open.file->was_moved()) open.file.reset();
  if (!open.file)
    open.file = std::make_unique<WriteFile>(directory_ + "/" + name, day_tables(), wal_bytes_);
  WriteFile& file = *open.file;
  file.in_transaction([&] {
    LayoutChanges layouts;
    // All deletions come first, since a new block may get the id of a deleted one.
    for (const Replacement* replacement : replacements) {
      for (const Part& old : replacement->old) {
        if (old.file == name && file.query("DELETE FROM blocks WHERE id = ?", old.id).run() > 0)
          layouts.add(old.layout, nullptr, old.schema, old.period, -old.samples);
      }
    }
    for (const Replacement* replacement : replacements) {
      for (const Block& block : replacement->blocks) insert_block(file, block, layouts);
    }
    layouts.save(file.database());
  });
}

std::string DayWriter::set_aside(const std::string& name) {
  files_.erase(name);
  int number = 1;
  while (path_exists(directory_ + "/" + name_when_damaged(name, number))) ++number;
  std::string kept = name_when_damaged(name, number);
  rename_file(directory_ + "/" + name, directory_ + "/" + kept);
  return kept;
}

void DayWriter::close_files(Nanos unused_for) {
  std::erase_if(files_, [&](const auto& entry) {
    const OpenFile& open = entry.second;
    return open.used + unused_for <= steady_now() || (open.file && open.file->was_moved());
  });
}

}  // namespace tessera::history
