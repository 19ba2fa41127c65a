#include "stores/history/layouts.hpp"

#include "core/base/error.hpp"
#include "core/model/limits.hpp"
#include "stores/history/compression.hpp"

namespace tessera::history {
namespace {

using sqlite::Statement;

SchemaPtr decode_layout(std::string_view definition, int64_t hash) {
  SchemaPtr layout = decode_schema(decompress(definition, limits::definition_bytes));
  if (hash_of(*layout) != hash) throw FormatError("a layout does not match its checksum");
  return layout;
}

}  // namespace

std::vector<StoredLayout> read_layouts(const sqlite::Database& database) {
  std::vector<StoredLayout> layouts;
  Statement select(
      database,
      "SELECT definition, hash, since_ns, until_ns FROM layouts WHERE schema != '' ORDER BY id");
  while (select.step()) {
    const Period period{Nanos(select.integer(2)), Nanos(select.integer(3))};
    layouts.push_back({decode_layout(select.blob(0), select.integer(1)), period.within(all_time)});
  }
  return layouts;
}

SchemaPtr read_layout(const sqlite::Database& database, int64_t hash) {
  Statement select(database, "SELECT definition FROM layouts WHERE hash = ?");
  if (!select.with(hash).step()) throw FormatError("a layout is missing");
  return decode_layout(select.blob(0), hash);
}

void LayoutChanges::add(int64_t hash, const SchemaPtr& layout, const std::string& filed_under,
                        Period period, int64_t samples) {
  const auto [entry, is_new] = indexes_.try_emplace(hash, changes_.size());
  if (is_new) changes_.push_back({hash, layout, filed_under, period, 0});
  Change& change = changes_[entry->second];
  if (!change.layout) change.layout = layout;
  change.period = change.period.joined(period);
  change.samples += samples;
}

void LayoutChanges::save(const sqlite::Database& database) const {
  Statement update(database,
                   "UPDATE layouts SET since_ns = min(since_ns, ?2), until_ns = max(until_ns, ?3), "
                   "samples = samples + ?4 WHERE hash = ?1");
  for (const Change& change : changes_) {
    const int64_t since = change.period.since.count();
    const int64_t until = change.period.until.count();
    if (update.with(change.hash, since, until, change.samples).run() > 0 || !change.layout)
      continue;
    std::string definition;
    compress({change.layout->encoded}, definition);
    Statement(database, "INSERT INTO layouts VALUES (NULL, ?, ?, ?, ?, ?, ?)")
        .with(change.hash, change.filed_under, since, until, change.samples,
              sqlite::Blob{definition})
        .run();
  }
}

}  // namespace tessera::history
