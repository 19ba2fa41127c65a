#include "core/journal/ledger.hpp"

#include <algorithm>
#include <utility>

#include "core/model/runs.hpp"

namespace tessera::journal {
namespace {

constexpr Nanos memory_span = 30 * 24h;
/// A producer with more sets than this has some that come and go, as for each process.
constexpr size_t max_quiet_sets = 256;

}  // namespace

bool Ledger::enter(const SetPtr& set, uint64_t seq, Nanos time) {
  Epoch& epoch = epoch_of(set);
  epoch.entered = now_;
  const size_t ranges_before = epoch.held.ranges().size();
  // A hole that is given up would make the forwarded samples in it look like repeats.
  if (set->producer.run == copied_run && ranges_before >= max_ranges_of_copies) return false;
  if (epoch.held.add(seq, seq) == 0) return false;
  // A daemon that pulls skips samples by design, so their holes are no fault.
  const bool leaves_hole = seq > 1 && epoch.held.ranges().size() > ranges_before;
  if (leaves_hole && set->producer.run != copied_run) note_gap(epoch);
  epoch.last_time = time;
  if (epoch.held.ranges().size() > max_ranges) {
    epoch.given_up += epoch.held.close_first_hole();
    epoch.last_gap = epoch.make_gaps().last_loss = now_;
  }
  return true;
}

void Ledger::enter(const Loss& loss) {
  Epoch& epoch = epoch_of(loss.set);
  epoch.entered = epoch.make_gaps().last_loss = now_;
  note_gap(epoch);
  epoch.dropped.add(loss.first, loss.last);
  if (epoch.dropped.ranges().size() > max_ranges) epoch.dropped.close_first_hole();
}

void Ledger::note_gap(Epoch& epoch) {
  epoch.last_gap = now_;
  ++gap_count_;
}

Ledger::Epoch& Ledger::epoch_of(const SetPtr& set) {
  if (encoding_) before_change(set->producer.name);
  if (Epoch* known = by_declaration_.find(set.get())) return *known;
  // The epochs of a set are in order of their last use here, so the first is the one to forget.
  std::list<Epoch>& epochs = producers_[set->producer.name][set->name];
  const auto found = std::find_if(epochs.begin(), epochs.end(),
                                  [&](const Epoch& epoch) { return epoch.id == set->epoch; });
  if (found != epochs.end()) {
    epochs.splice(epochs.end(), epochs, found);
  } else {
    epochs.push_back({.id = set->epoch, .entered = now_});
  }
  if (epochs.size() > max_epochs) {
    by_declaration_.erase(epochs.front().declaration.get());
    epochs.pop_front();
  }
  Epoch& epoch = epochs.back();
  by_declaration_.replace(epoch.declaration.get(), set.get(), epoch);
  epoch.declaration = set;
  return epoch;
}

Nanos Ledger::last_time(const std::string& producer, const std::string& set) const {
  const auto sets = producers_.find(producer);
  if (sets == producers_.end()) return 0ns;
  const auto epochs = sets->second.find(set);
  return epochs == sets->second.end() || epochs->second.empty() ? 0ns
                                                                : epochs->second.back().last_time;
}

void Ledger::expire(Nanos wall_time) {
  before_changing_all();
  // After a step of the clock, every epoch would look old at once.
  const Nanos step = wall_time - now_ > 24h ? wall_time - now_ : 0ns;
  now_ = wall_time;
  const auto is_old = [&](const Epoch& epoch) { return now_ - epoch.entered > memory_span; };
  for (auto& [producer, sets] : producers_) {
    bool is_heard = false;
    for (auto& [name, epochs] : sets) {
      for (Epoch& epoch : epochs) {
        epoch.entered = std::min(epoch.entered + step, now_);
        is_heard = is_heard || !is_old(epoch);
        // An ended epoch must not keep its labels and schema alive.
        if (now_ - epoch.entered > 1h)
          by_declaration_.erase(std::exchange(epoch.declaration, nullptr).get());
      }
    }
    // A set of events can be quiet for months, and its next sample must not look like a gap.
    const bool keeps_quiet_sets = is_heard && sets.size() <= max_quiet_sets;
    for (auto& [name, epochs] : sets) {
      const Epoch* kept = keeps_quiet_sets && !epochs.empty() ? &epochs.back() : nullptr;
      epochs.remove_if([&](const Epoch& epoch) { return &epoch != kept && is_old(epoch); });
    }
    std::erase_if(sets, [](const auto& set) { return set.second.empty(); });
  }
  std::erase_if(producers_, [](const auto& producer) { return producer.second.empty(); });
}

}  // namespace tessera::journal
