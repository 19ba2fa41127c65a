#include "stores/sqlite/scrubber.hpp"

#include <algorithm>
#include <sstream>

#include "stores/sqlite/catalogue.hpp"

namespace tessera::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr int64_t step_rows = 2000;
/// A pass gets one part in this many of the time, and can save up for this long.
constexpr int time_parts = 200;
constexpr auto longest_saved_up = 10s;
/// The rest after a pass is this many times what it took, within these bounds.
constexpr int rest_factor = 10'000;
constexpr auto shortest_rest = 10s;
constexpr auto longest_rest = 24h;
constexpr auto saved_every = 1min;

}  // namespace

Scrubber::Scrubber(const Database& database, const SavedState& state)
    : database_(database),
      state_(state),
      paid_until_(Clock::now() - longest_saved_up),
      saved_(state.get("scrubbed")) {
  std::istringstream fields(saved_);
  if (fields >> in_index_ >> after_ && fields.get() == ' ') std::getline(fields, table_, '\0');
}

void Scrubber::step() {
  if (!damage_.empty() || Clock::now() < next_pass_) return;
  paid_until_ = std::max(paid_until_, Clock::now() - longest_saved_up);
  try {
    for (Clock::time_point start = Clock::now(); paid_until_ < start; start = Clock::now()) {
      const bool is_more = read_some();
      const Clock::duration took = Clock::now() - start;
      paid_until_ += time_parts * took;
      pass_took_ += took;
      if (is_more) continue;
      next_pass_ = start + std::clamp<Clock::duration>(rest_factor * pass_took_, shortest_rest,
                                                       longest_rest);
      pass_took_ = {};
      return;
    }
  } catch (const Damaged& cause) {
    // It stays at this place, and so finds the damage again after a restart.
    damage_ = cause.what();
    next_save_ = {};
  }
}

bool Scrubber::read_some() {
  if (table_.empty()) sqlite3_db_release_memory(database_.get());  // or the cache would answer
  if (table_.empty() || !is_name_taken(database_, table_)) return next_table();

  const std::string key = in_index_ ? second_sql : "rowid";
  const std::string from = " FROM " + sql_name(table_) + " WHERE " + key;
  const std::optional<int64_t> reached =
      Statement(database_, "SELECT " + key + from + " > ? ORDER BY " + key + " LIMIT 1 OFFSET ?")
          .with(after_, step_rows)
          .number();
  if (reached && *reached > after_) {
    if (in_index_) Statement(database_, "SELECT count(*)" + from + " = ?").with(*reached).number();
    after_ = *reached;
    return true;
  }
  if (in_index_) return next_table();
  in_index_ = true;
  after_ = INT64_MIN;
  return true;
}

bool Scrubber::next_table() {
  Statement select(database_,
                   "SELECT min(tbl_name) FROM sqlite_master WHERE tbl_name > ? AND "
                   "type = 'index' AND name GLOB 'tessera__key_*'");
  std::string next(select.with(table_).step() ? select.text(0) : "");
  table_ = std::move(next);
  in_index_ = false;
  after_ = INT64_MIN;
  return !table_.empty();
}

void Scrubber::save() {
  const std::string place = (in_index_ ? "1 " : "0 ") + std::to_string(after_) + " " + table_;
  if (place == saved_ || Clock::now() < next_save_) return;
  state_.set("scrubbed", saved_ = place);
  next_save_ = Clock::now() + saved_every;
}

}  // namespace tessera::sqlite
