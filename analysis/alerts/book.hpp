#pragma once

#include <functional>
#include <map>

#include "analysis/alerts/alert.hpp"

namespace tessera::analysis {

/// Which alerts are firing. Rules tell it what they see, and it tells of each start and end once,
/// in groups. Its times are by the steady clock.
class AlertBook {
 public:
  /// A start or an end waits up to `group_wait` for others of its rule.
  explicit AlertBook(Nanos group_wait) : group_wait_(group_wait) {}
  void set_group_wait(Nanos wait) { group_wait_ = wait; }

  /// The condition holds, and is taken to until `stale_at`. It fires once it has done so for
  /// `hold`.
  void holds(Alert alert, Nanos hold, Nanos now, Nanos stale_at = Nanos::max());
  /// It is not known whether the condition holds. If it has not fired yet, its hold starts anew.
  void is_unknown(const Alert::Key& key);
  /// The same for all alerts of a rule that has changed.
  void restart_holds(const std::string& rule);
  /// Whatever `is_over` picks of a node's alerts of one rule no longer holds.
  void clear(const std::string& node, const std::string& rule,
             const std::function<bool(const Alert&)>& is_over, Nanos now);
  /// Null if neither this daemon nor a partner has the alert.
  const Alert* find(const Alert::Key& key) const;
  /// Says for which alerts about jobs this daemon sees that the condition does not hold. A partner
  /// may see only the job's other nodes.
  void set_denied(std::vector<Alert::Key> keys) { denied_ = std::move(keys); }
  bool is_denied_by_partner(const Alert::Key& key) const {
    return denied_by_partners_.contains(key);
  }
  /// Puts off the notice of a rule's starts, since more are about to come.
  void delay_group(const std::string& rule, Nanos wait) { delays_[rule] = wait; }

  enum class Fate : uint8_t {
    keep,
    wait,  ///< Its rule can see nothing now, so the time since it last did starts anew.
    end,
    hand_over,  ///< Its node has moved to a partner, which tells of its end if it takes it.
  };
  /// For an alert about a job whose nodes have been unheard for this long. They may report to a
  /// partner now.
  static Fate fate_of_job(Nanos unseen);
  /// Asks about each alert, which its rule last saw at `seen`.
  void review(const std::function<Fate(const Alert&, Nanos seen)>& judge, Nanos now);
  /// Ends all that firing() lists, and so also a silent partner's alerts.
  void end_all(Nanos now);

  /// What no longer waits for others of its group. A silent node's start always does.
  enum class Hurry : uint8_t { nothing, ends, all };
  /// The starts and ends that are due.
  std::vector<Notice> take_notices(Nanos now, Nanos wall, Hurry hurry = Hurry::nothing);
  /// A notice for each group. Those of a partner that has fallen silent are among them.
  std::vector<Notice> firing(Nanos now) const;

  /// What must outlast a restart.
  std::vector<Alert> told() const;
  /// What partners need in order to repeat nothing: those, the latest ends, and the denials.
  std::vector<Alert> for_partners() const;
  void restore(std::vector<Alert> alerts, Nanos now);
  void take_from_partner(const std::string& partner, std::vector<Alert> alerts, Nanos now);
  /// Grows whenever for_partners() changes, but for the denials.
  uint64_t version() const { return version_; }
  bool is_empty() const { return entries_.empty() && partners_.empty(); }

 private:
  enum class State : uint8_t { holding, starting, firing, ending, handed_over };
  struct Entry {
    Alert alert;
    State state = State::holding;
    Nanos entered{};  ///< Its state.
    Nanos seen{};
    bool is_adopted = false;
    bool was_brief = false;  ///< It was over before its start had been told.
    Nanos stale_at = Nanos::max();
  };
  struct End {
    Nanos time{};
    bool is_news = false;      ///< To a partner that may have the alert too.
    bool is_partners = false;  ///< A partner is known to have it, and must learn of the end.
  };
  struct Partner {
    std::map<Alert::Key, Alert> alerts;
    Nanos heard{};
  };

  bool is_taken_over(const Alert& alert, Nanos now) const;
  void adopt_jobs_of_silent_partners(Nanos now);
  /// Takes over a partner's alert, of which people have been told. Null if there is none.
  Entry* adopt(const Alert::Key& key, Nanos now);
  /// Returns whether the entry is still needed.
  static bool end(Entry& entry, Nanos now);
  Notice tell(const std::vector<Entry*>& entries, Nanos now, Nanos wall);

  Nanos group_wait_;
  std::map<Alert::Key, Entry> entries_;
  std::map<std::string, Partner> partners_;
  Nanos last_list_{};  ///< When any partner last said what it has firing.
  /// When each ended, so that a partner's older list does not bring it back.
  std::map<std::pair<Alert::Key, Nanos>, End> ended_;
  std::vector<Alert::Key> denied_;
  std::map<Alert::Key, Nanos> denied_by_partners_;  ///< When each last was.
  std::map<std::string, Nanos> delays_;
  uint64_t version_ = 0;
};

}  // namespace tessera::analysis
