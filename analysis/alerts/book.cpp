#include "analysis/alerts/book.hpp"

#include <tessera/events.hpp>

#include "core/base/text.hpp"

namespace tessera::analysis {
namespace {

/// A partner has this long to take over an alert, and to learn of an end.
constexpr Nanos time_to_hand_over = 5min;
/// It has this long while partners send lists, since its rule may need hours for a verdict.
constexpr Nanos longest_hand_over = 24h;
/// A partner that has said nothing for this long no longer keeps its alerts alive.
constexpr Nanos partner_is_silent_after = 1min;
constexpr Nanos partner_is_gone_after = 7 * 24h;
constexpr Nanos longest_unseen_of_job = 10min;
/// The last of that time, in which the partners' lists show whether one still sees the job.
constexpr Nanos time_to_hand_over_job = 1min;

template <class Map, class Visit>
void for_each_of_rule(Map& map, const std::string& node, const std::string& rule, Visit visit) {
  for (auto entry = map.lower_bound({node, rule, ""}); entry != map.end() &&
                                                       std::get<0>(entry->first) == node &&
                                                       std::get<1>(entry->first) == rule;) {
    visit(entry++);
  }
}

}  // namespace

AlertBook::Entry* AlertBook::adopt(const Alert::Key& key, Nanos now) {
  for (auto& [name, partner] : partners_) {
    auto theirs = partner.alerts.extract(key);
    if (theirs.empty()) continue;
    ++version_;
    return &(entries_[key] = {std::move(theirs.mapped()), State::firing, now, now, true});
  }
  return nullptr;
}

void AlertBook::holds(Alert alert, Nanos hold, Nanos now, Nanos stale_at) {
  const Alert::Key key = alert.key();
  const auto found = entries_.find(key);
  Entry* entry = found != entries_.end() ? &found->second : nullptr;
  if (entry == nullptr || entry->state < State::firing) {
    if (Entry* adopted = adopt(key, now)) entry = adopted;
  }
  if (entry == nullptr) entry = &(entries_[key] = {.entered = now});
  // Its rule has a new severity, so it starts again once its end has been told.
  if (entry->state == State::ending && entry->alert.severity != alert.severity) return;
  // A long hold is not undone by a sample that is only a little late.
  if (const Nanos known_until = std::exchange(entry->stale_at, stale_at);
      entry->state == State::holding && now - hold / 10 > known_until)
    entry->entered = now;
  entry->seen = now;
  entry->was_brief = false;
  if (entry->state >= State::firing) {
    if (std::exchange(entry->state, State::firing) == State::handed_over) ++version_;
    entry->alert.message = std::move(alert.message);
    if (std::exchange(entry->alert.baseline, alert.baseline) != alert.baseline) ++version_;
    return;
  }
  entry->alert = std::move(alert);
  if (entry->state == State::holding && now - entry->entered >= hold) {
    entry->state = State::starting;
    entry->entered = now;
  }
}

void AlertBook::is_unknown(const Alert::Key& key) {
  const auto found = entries_.find(key);
  if (found != entries_.end() && found->second.state == State::holding) entries_.erase(found);
}

void AlertBook::restart_holds(const std::string& rule) {
  std::erase_if(entries_, [&](const auto& one) {
    return one.second.state == State::holding && one.second.alert.rule == rule;
  });
}

bool AlertBook::end(Entry& entry, Nanos now) {
  if (entry.state < State::firing) return false;
  if (std::exchange(entry.state, State::ending) != State::ending) entry.entered = now;
  return true;
}

void AlertBook::clear(const std::string& node, const std::string& rule,
                      const std::function<bool(const Alert&)>& is_over, Nanos now) {
  for (auto& [name, partner] : partners_) {
    for_each_of_rule(partner.alerts, node, rule, [&](auto theirs) {
      const auto own = entries_.find(theirs->first);
      if ((own == entries_.end() || own->second.state < State::firing) && is_over(theirs->second))
        adopt(Alert::Key(theirs->first), now);
    });
  }
  for_each_of_rule(entries_, node, rule, [&](auto entry) {
    if (!is_over(entry->second.alert)) return;
    // An alert that ends before its start was sent still gets both notices. node_silent gets
    // none, since a node that is back so soon was only delayed.
    if (entry->second.state == State::starting && rule != "node_silent") {
      entry->second.was_brief = true;
    } else if (!end(entry->second, now)) {
      entries_.erase(entry);
    }
  });
}

const Alert* AlertBook::find(const Alert::Key& key) const {
  if (const auto own = entries_.find(key); own != entries_.end()) return &own->second.alert;
  for (const auto& [name, partner] : partners_) {
    if (const auto theirs = partner.alerts.find(key); theirs != partner.alerts.end())
      return &theirs->second;
  }
  return nullptr;
}

/// A job's nodes may have died with the partner, and then nobody else would end its alert.
bool AlertBook::is_taken_over(const Alert& alert, Nanos now) const {
  return std::ranges::any_of(partners_, [&](const auto& one) {
    const Partner& partner = one.second;
    return partner.alerts.contains(alert.key()) &&
           (!alert.is_about_job() || now - partner.heard < partner_is_silent_after);
  });
}

AlertBook::Fate AlertBook::fate_of_job(Nanos unseen) {
  return unseen > longest_unseen_of_job - time_to_hand_over_job ? Fate::hand_over : Fate::keep;
}

/// These alerts do not end at once, since it may be this daemon that was held up.
void AlertBook::adopt_jobs_of_silent_partners(Nanos now) {
  std::vector<Alert::Key> orphans;
  for (const auto& [name, partner] : partners_) {
    if (fate_of_job(now - partner.heard) == Fate::keep) continue;
    for (const auto& [key, alert] : partner.alerts) {
      if (alert.is_about_job() && !is_taken_over(alert, now)) orphans.push_back(key);
    }
  }
  for (const Alert::Key& key : orphans) {
    if (!entries_.contains(key)) adopt(key, now)->state = State::handed_over;
  }
}

void AlertBook::review(const std::function<Fate(const Alert&, Nanos seen)>& judge, Nanos now) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto current = next++;
    Entry& entry = current->second;
    bool is_needed = true;
    const Fate fate = judge(entry.alert, entry.seen);
    if (fate == Fate::wait) entry.seen = now;
    if (entry.state == State::handed_over) {
      // A partner takes it over only once its rule has a verdict. One that lacks the rule, or whose
      // alerts are off, would never tell of the end.
      const bool is_taken = is_taken_over(entry.alert, now);
      const bool may_be_taken = !is_taken && now - last_list_ < time_to_hand_over;
      Nanos patience = may_be_taken ? longest_hand_over : time_to_hand_over;
      if (entry.alert.is_about_job()) patience = time_to_hand_over_job;
      if (fate != Fate::end && now - entry.entered < patience) continue;
      is_needed = !is_taken && end(entry, now);
      version_ += is_needed ? 0 : 1;
    } else if (fate == Fate::end) {
      is_needed = end(entry, now);
    } else if (fate == Fate::hand_over && entry.state != State::ending) {
      is_needed = entry.state == State::firing;
      entry.state = State::handed_over;
      entry.entered = now;
      version_ += is_needed ? 1 : 0;
    }
    if (!is_needed) entries_.erase(current);
  }
  adopt_jobs_of_silent_partners(now);
  std::erase_if(ended_, [&](const auto& one) {
    return now - one.second.time > (one.second.is_news && one.second.is_partners
                                        ? partner_is_gone_after
                                        : 2 * time_to_hand_over);
  });
  // A denial outlasts its list, since a partner that has restarted knows no job at first.
  std::erase_if(denied_by_partners_,
                [&](const auto& one) { return now - one.second > partner_is_silent_after; });
  std::erase_if(partners_,
                [&](const auto& one) { return now - one.second.heard > partner_is_gone_after; });
}

void AlertBook::end_all(Nanos now) {
  for (const Notice& group : firing(now)) {
    for (const Alert& alert : group.alerts) {
      if (!entries_.contains(alert.key())) adopt(alert.key(), now);
    }
  }
  review([](const Alert& /*alert*/, Nanos /*seen*/) { return Fate::end; }, now);
}

std::vector<Notice> AlertBook::take_notices(Nanos now, Nanos wall, Hurry hurry) {
  struct Group {
    std::vector<Entry*> entries;
    Nanos oldest = Nanos::max();
  };
  // By whether they end, by rule, and for alerts about jobs by job.
  std::map<std::tuple<bool, std::string, std::string>, Group> groups;
  for (auto& [key, entry] : entries_) {
    if (entry.state != State::starting && entry.state != State::ending) continue;
    const Alert& alert = entry.alert;
    Group& group = groups[{entry.state == State::ending, alert.rule,
                           alert.is_about_job() ? alert.subject : ""}];
    group.entries.push_back(&entry);
    group.oldest = std::min(group.oldest, entry.entered);
  }
  std::vector<Notice> notices;
  for (const auto& [key, group] : groups) {
    const auto& [has_ended, rule, job] = key;
    const auto delay = delays_.find(rule);
    const Nanos wait =
        has_ended || delay == delays_.end() ? group_wait_ : std::max(group_wait_, delay->second);
    const bool is_hurried =
        has_ended ? hurry >= Hurry::ends : hurry == Hurry::all && rule != "node_silent";
    if (is_hurried || now - group.oldest >= wait) notices.push_back(tell(group.entries, now, wall));
  }
  return notices;
}

Notice AlertBook::tell(const std::vector<Entry*>& entries, Nanos now, Nanos wall) {
  ++version_;
  Notice notice{.has_ended = entries.front()->state == State::ending};
  std::vector<std::string> subjects;
  for (const Entry* entry : entries) {
    notice.alerts.push_back(entry->alert);
    subjects.push_back(entry->alert.subject);
  }
  if (notice.has_ended) {
    for (const Alert& alert : notice.alerts) {
      ended_[{alert.key(), alert.since}] = {now, true, entries_.at(alert.key()).is_adopted};
      entries_.erase(alert.key());
      for (auto& [name, partner] : partners_) partner.alerts.erase(alert.key());
    }
    return notice;
  }
  // Each alert keeps the name of its group, which must therefore be short.
  constexpr size_t most_name_bytes = 200;
  const auto shortened = [](const std::string& name) {
    return name.size() <= most_name_bytes ? name
                                          : std::string(cut_to(name, most_name_bytes)) + "...";
  };
  const bool is_one_node = notice.alerts.front().node == notice.alerts.back().node;
  const std::string nodes = shortened(notice.nodes());
  const std::string subject = is_one_node ? shortened(join(subjects, ",")) : "";
  for (size_t index = 0; index < entries.size(); ++index) {
    Alert& alert = entries[index]->alert;
    alert.since = wall;
    alert.group_nodes = nodes;
    alert.group_subject = subject;
    notice.alerts[index] = alert;
    entries[index]->state = entries[index]->was_brief ? State::ending : State::firing;
    entries[index]->entered = now;
  }
  return notice;
}

std::vector<Notice> AlertBook::firing(Nanos now) const {
  std::map<std::tuple<std::string, std::string, std::string>, Notice> groups;
  const auto add = [&](const Alert& alert) {
    groups[{alert.rule, alert.group_nodes, alert.group_subject}].alerts.push_back(alert);
  };
  for (const auto& [key, entry] : entries_) {
    // An alert about a job stays listed, since its nodes may have died and not moved.
    const bool has_moved = entry.state == State::handed_over && !entry.alert.is_about_job();
    if (entry.state >= State::firing && !has_moved) add(entry.alert);
  }
  for (const auto& [name, partner] : partners_) {
    if (now - partner.heard < partner_is_silent_after) continue;
    for (const auto& [key, alert] : partner.alerts) {
      if (alert.node != name && !entries_.contains(key)) add(alert);
    }
  }
  std::vector<Notice> notices;
  notices.reserve(groups.size());
  for (auto& [key, notice] : groups) notices.push_back(std::move(notice));
  return notices;
}

std::vector<Alert> AlertBook::told() const {
  std::vector<Alert> alerts;
  for (const auto& [key, entry] : entries_) {
    if (entry.state >= State::firing) alerts.push_back(entry.alert);
  }
  return alerts;
}

std::vector<Alert> AlertBook::for_partners() const {
  std::vector<Alert> alerts = told();
  // If two had lost sight of a job, each would leave its end to the other.
  std::erase_if(alerts, [&](const Alert& alert) {
    return alert.is_about_job() && entries_.at(alert.key()).state == State::handed_over;
  });
  for (const auto& [id, end] : ended_) {
    const auto& [node, rule, subject] = id.first;
    if (end.is_news)
      alerts.push_back(
          {.node = node, .rule = rule, .subject = subject, .since = id.second, .has_ended = true});
  }
  for (const auto& [node, rule, subject] : denied_)
    alerts.push_back({.node = node, .rule = rule, .subject = subject, .has_ended = true});
  return alerts;
}

void AlertBook::restore(std::vector<Alert> alerts, Nanos now) {
  for (Alert& alert : alerts) {
    const Alert::Key key = alert.key();
    entries_[key] = {std::move(alert), State::firing, now, now};
  }
  ++version_;
}

void AlertBook::take_from_partner(const std::string& partner, std::vector<Alert> alerts,
                                  Nanos now) {
  last_list_ = now;
  Partner& known = partners_[partner] = {.heard = now};
  for (auto& [id, end] : ended_) {
    // A partner may still have a job's alert that its list leaves out.
    const bool is_of_job = std::get<0>(id.first).empty();
    if (!is_of_job || now - end.time > longest_unseen_of_job) end.is_news = false;
  }
  for (Alert& alert : alerts) {
    Alert::Key key = alert.key();
    if (alert.has_ended && alert.is_about_job() && alert.since == 0ns) {
      denied_by_partners_[std::move(key)] = now;
    } else if (alert.has_ended) {
      const auto own = entries_.find(key);
      if (own == entries_.end() || own->second.alert.since != alert.since) continue;
      entries_.erase(own);
      ++version_;
    } else if (const auto end = ended_.find({key, alert.since}); end != ended_.end()) {
      end->second = {now, true, true};
    } else {
      known.alerts[std::move(key)] = std::move(alert);
    }
  }
  if (known.alerts.empty()) partners_.erase(partner);
}

}  // namespace tessera::analysis
