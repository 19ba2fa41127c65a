#include "stores/sqlite/floods.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tessera::sqlite {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds window_length = 10s;
/// A flood is this many times the mean rate of the other senders. A large node may well send twenty
/// times as much as a small one.
constexpr int64_t flood_factor = 100;
/// Less is enough for a sender whose own rate has risen by as much.
constexpr int64_t rise_factor = 10;
/// A sender does little harm while it takes under this part of the rate, or of the store.
constexpr int64_t harmless_part = 20;
/// A flood that pauses for no longer than this stays one.
constexpr nanoseconds longest_pause = 1h;
constexpr nanoseconds sender_saved_every = 24h;
constexpr nanoseconds sender_forgotten_after = 7 * 24h;

const Database* with_tables(const Database& database) {
  database.execute(R"(
CREATE TABLE IF NOT EXISTS tessera__senders (
  producer TEXT PRIMARY KEY,
  rate INTEGER NOT NULL,
  heard_ns INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tessera__floods (
  id INTEGER PRIMARY KEY,
  producer TEXT NOT NULL,
  table_name TEXT NOT NULL,
  first_rowid INTEGER NOT NULL,
  last_rowid INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  heard_ns INTEGER NOT NULL
))");
  return &database;
}

/// What is left of a flood's bytes after this rowid, if they are spread evenly.
int64_t bytes_after(const Flood& flood, int64_t rowid) {
  return static_cast<int64_t>(static_cast<double>(flood.bytes) *
                              static_cast<double>(flood.last_rowid - rowid) /
                              static_cast<double>(flood.last_rowid - flood.first_rowid + 1));
}

}  // namespace

Floods::Floods(const Database& database)
    : database_(*with_tables(database)),
      list_(database,
            "SELECT id, producer, table_name, first_rowid, last_rowid, bytes FROM tessera__floods"),
      shorten_(database, "UPDATE tessera__floods SET first_rowid = ?, bytes = ? WHERE id = ?") {
  // Without these, a flood that outlasts a restart would have nobody to be compared with.
  for (Statement select(database, "SELECT producer, rate, heard_ns FROM tessera__senders");
       select.step();) {
    Sender& sender = senders_[std::string(select.text(0))];
    sender.saved_rate = sender.window_bytes = std::clamp<int64_t>(select.integer(1), 0, INT32_MAX);
    sender.saved_at = nanoseconds(select.integer(2));
    sender.usual_rate = sender.calm_rate = sender.saved_rate;
    set_rate(sender, sender.saved_rate);
  }
}

void Floods::set_rate(Sender& sender, int64_t rate) {
  total_rate_ += rate - std::exchange(sender.rate, rate);
}

bool Floods::is_flooding(const Sender& sender) const {
  const auto others = static_cast<int64_t>(senders_.size()) - 1;
  const bool has_risen = sender.usual_rate > 0 && sender.rate > rise_factor * sender.usual_rate;
  return others > 0 && sender.rate > total_rate_ / harmless_part &&
         sender.rate >
             (has_risen ? rise_factor : flood_factor) * ((total_rate_ - sender.rate) / others);
}

void Floods::note(const char* producer, int64_t time_ns, const std::string& table, int64_t rowid,
                  int64_t bytes) {
  auto& entry = *senders_.try_emplace(name_.assign(producer)).first;
  Sender& sender = entry.second;
  if (!std::exchange(sender.was_heard, true)) heard_.push_back(&entry);

  // The sets of one round may lie on both sides of a window's start.
  const int64_t window = time_ns / window_length.count();
  if (window != sender.window && window != sender.window - 1) {
    set_rate(sender, std::exchange(sender.window_bytes, 0));
    // Its first window may have been only a part of one.
    if (++sender.windows > 2 && !is_flooding(sender)) {
      // The end of this window may hold the start of a flood, which must not become the usual.
      const int64_t before = std::exchange(sender.calm_rate, sender.rate);
      sender.usual_rate = before > 0 ? std::min(before, sender.rate) : sender.rate;
    }
    sender.window = window;
  }
  sender.window_bytes += bytes;
  set_rate(sender, std::max(sender.rate, sender.window_bytes));

  if (!is_flooding(sender)) return;
  Stretch& stretch = noted_.try_emplace({name_, table}, Stretch{rowid, rowid, 0}).first->second;
  stretch.last_rowid = rowid;
  stretch.bytes += bytes;
}

void Floods::save(nanoseconds now, double scale) {
  std::optional<Statement> save_sender;
  for (auto* const entry : heard_) {
    Sender& sender = entry->second;
    sender.was_heard = false;
    // After a restart this is its usual rate, so it must not be a flood's.
    const int64_t rate = sender.usual_rate > 0 ? sender.usual_rate : sender.rate;
    if (rate <= 2 * sender.saved_rate && sender.saved_rate <= 2 * rate &&
        now - sender.saved_at < sender_saved_every)
      continue;
    if (!save_sender)
      save_sender.emplace(database_, "INSERT OR REPLACE INTO tessera__senders VALUES (?, ?, ?)");
    save_sender->with(entry->first, rate, int64_t{now.count()}).run();
    sender.saved_rate = rate;
    sender.saved_at = now;
  }
  heard_.clear();
  if (noted_.empty()) return;

  Statement extend(database_,
                   "UPDATE tessera__floods SET last_rowid = ?4, bytes = bytes + ?5, heard_ns = ?6 "
                   "WHERE id = (SELECT max(id) FROM tessera__floods WHERE producer = ?1 AND "
                   "table_name = ?2) AND last_rowid < ?3 AND heard_ns >= ?7");
  Statement add(database_, "INSERT INTO tessera__floods VALUES (NULL, ?, ?, ?, ?, ?, ?)");
  for (const auto& [key, stretch] : noted_) {
    const auto bytes = static_cast<int64_t>(static_cast<double>(stretch.bytes) * scale);
    for (Statement* statement : {&extend, &add}) {
      statement->with(key.first, key.second, stretch.first_rowid, stretch.last_rowid, bytes,
                      int64_t{now.count()});
    }
    extend.bind(7, int64_t{(now - longest_pause).count()});
    if (extend.run() == 0) add.run();
  }
  noted_.clear();
}

void Floods::tidy(SampleTables& tables, nanoseconds now) {
  stored(tables);
  const nanoseconds before = now - sender_forgotten_after;
  const size_t forgotten = std::erase_if(senders_, [&](const auto& entry) {
    const Sender& sender = entry.second;
    if (sender.was_heard || sender.saved_at >= before) return false;
    total_rate_ -= sender.rate;
    return true;
  });
  if (forgotten == 0) return;
  Statement(database_, "DELETE FROM tessera__senders WHERE heard_ns < ?")
      .with(int64_t{before.count()})
      .run();
}

std::vector<Flood> Floods::stored(SampleTables& tables) {
  std::vector<Flood> floods;
  while (list_.step()) {
    floods.push_back({list_.integer(0), std::string(list_.text(1)), std::string(list_.text(2)),
                      list_.integer(3), list_.integer(4), list_.integer(5)});
  }
  std::vector<Flood> left;
  for (Flood& flood : floods) {
    const auto table = tables.find(flood.table);
    const std::optional<int64_t> first =
        table != tables.end() ? table->second.first_rowid() : std::nullopt;
    if (!first || *first > flood.last_rowid) {
      follow_removal(flood, flood.last_rowid);
      continue;
    }
    if (*first > flood.first_rowid) {
      follow_removal(flood, *first - 1);
      flood.bytes = bytes_after(flood, *first - 1);
      flood.first_rowid = *first;
    }
    left.push_back(std::move(flood));
  }
  return left;
}

std::optional<Flood> Floods::worst(SampleTables& tables, Arrivals& arrivals, int64_t store_bytes) {
  const std::vector<Flood> floods = stored(tables);
  if (floods.empty()) return std::nullopt;
  std::map<std::string, int64_t> held;
  for (const Flood& flood : floods) held[flood.producer] += flood.bytes;
  const auto& [producer, bytes] = *std::max_element(
      held.begin(), held.end(),
      [](const auto& one, const auto& other) { return one.second < other.second; });
  const int64_t shares =
      std::clamp<int64_t>(static_cast<int64_t>(senders_.size()), 1, harmless_part);
  if (bytes <= store_bytes / shares) return std::nullopt;

  std::optional<Flood> chosen;
  std::pair<nanoseconds, int64_t> chosen_rank;
  for (const Flood& flood : floods) {
    if (flood.producer != producer) continue;
    const std::optional<Mark> mark = arrivals.find(tables.at(flood.table), flood.first_rowid);
    const std::pair rank(mark ? mark->arrived : nanoseconds::max(), -flood.bytes);
    if (!chosen || rank < chosen_rank) std::tie(chosen, chosen_rank) = std::pair(flood, rank);
  }
  return chosen;
}

void Floods::follow_removal(const Flood& flood, int64_t last_rowid) {
  if (last_rowid < flood.last_rowid) {
    shorten_.with(last_rowid + 1, bytes_after(flood, last_rowid), flood.id).run();
  } else {
    Statement(database_, "DELETE FROM tessera__floods WHERE id = ?").with(flood.id).run();
  }
}

}  // namespace tessera::sqlite
