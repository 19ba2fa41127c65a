#pragma once

#include <deque>
#include <list>
#include <map>

#include "core/base/backoff.hpp"
#include "core/base/log.hpp"
#include "core/config/config.hpp"
#include "transport/alerts/messages.hpp"
#include "transport/alerts/notifier.hpp"

namespace tessera::alerts {

inline bool have_same_receivers(const AlertsConfig& one, const AlertsConfig& other) {
  return one.command == other.command && one.alertmanagers == other.alertmanagers;
}

/// Hands notices to Alertmanagers and to the site's command. Each has a process of its own, one at
/// a time, so that none holds up the daemon or another.
class Delivery {
 public:
  /// What waits for the command is kept in `queue_path`, a line each, to outlast a restart.
  Delivery(const AlertsConfig& config, std::string collector, std::string queue_path);

  /// Goes on with what the delivery before a reload had begun.
  void take_over(Delivery before);
  /// Takes the new notices, and all that fires after them.
  void update(const std::vector<Notice>& notices, const std::vector<Notice>& firing);
  /// Starts what is due, and collects what has ended.
  void advance(Nanos now);
  /// Whether something runs or waits that has not yet failed.
  bool is_busy() const;
  /// Why a receiver does not get its alerts. Empty if all do.
  std::string fault() const;

 private:
  struct Alertmanager {
    std::string url;
    std::optional<Notifier> run;
    /// By labels: the ends that it has not yet taken, and those in the post that runs.
    std::map<std::string, std::string> ends;
    std::map<std::string, std::string> posted_ends;
    bool has_news = false;
    Nanos next_post{};
    Backoff retries{500ms, 10s};
    std::string fault;
  };

  void advance(Alertmanager& server, Nanos now);
  void end_post(Alertmanager& server, const std::string& fault, Nanos now);
  void advance_command();
  void save_queue();

  std::string collector_;
  std::list<Alertmanager> servers_;
  std::list<Notifier> last_posts_;        ///< To Alertmanagers that a reload has removed.
  std::map<std::string, Notice> firing_;  ///< By labels.
  std::vector<std::string> command_;
  std::string queue_path_;
  std::deque<std::string> waiting_;
  std::optional<Notifier> command_run_;
  std::string command_fault_;
  Nanos command_failed_at_{};
  LimitedLog log_;
};

}  // namespace tessera::alerts
