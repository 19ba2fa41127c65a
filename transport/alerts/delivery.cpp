#include "transport/alerts/delivery.hpp"

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace tessera::alerts {
namespace {

constexpr Nanos resend_every = 1min;
/// Alertmanager resolves an alert that is not posted again within this time. A restart of the
/// daemon takes less.
constexpr Nanos expires_after = 15min;
constexpr size_t most_waiting = 1000;
/// A notice that the command did not take is gone, so the fault is shown for a time.
constexpr Nanos command_fault_lasts = 1h;

/// Without any user and password.
std::string shown_url(const std::string& url) {
  const size_t host = url.find("://") + 3;
  const size_t mark = url.rfind('@');
  return mark == std::string::npos ? url : url.substr(0, host) + url.substr(mark + 1);
}

}  // namespace

Delivery::Delivery(const AlertsConfig& config, std::string collector, std::string queue_path)
    : collector_(std::move(collector)),
      command_(config.command),
      queue_path_(std::move(queue_path)) {
  for (const std::string& url : config.alertmanagers) servers_.emplace_back().url = url;
  if (!command_.empty()) command_.insert(command_.begin(), "run");
  try {
    if (!path_exists(queue_path_)) return;
    for (const std::string& line : split(read_file(queue_path_, size_t{1} << 30), '\n')) {
      if (!line.empty() && !command_.empty()) waiting_.push_back(line + "\n");
    }
    save_queue();
  } catch (const std::exception& cause) {
    log_(fmt::format("the alert command misses the notices that waited: {}", cause.what()));
  }
}

void Delivery::take_over(Delivery before) {
  command_run_ = std::move(before.command_run_);
  if (command_ == before.command_) {
    command_fault_ = std::move(before.command_fault_);
    command_failed_at_ = before.command_failed_at_;
  }
  last_posts_ = std::move(before.last_posts_);
  for (Alertmanager& old : before.servers_) {
    if (const auto same = std::ranges::find(servers_, old.url, &Alertmanager::url);
        same != servers_.end()) {
      *same = std::move(old);
      same->next_post = {};
    } else if (old.run) {
      last_posts_.push_back(std::move(*old.run));
    }
  }
}

void Delivery::save_queue() try {
  replace_file(queue_path_, join({waiting_.begin(), waiting_.end()}, ""), false);
} catch (const std::system_error& error) {
  log_(fmt::format("{}; a restart would lose or repeat notices", error.what()));
}

void Delivery::update(const std::vector<Notice>& notices, const std::vector<Notice>& firing) {
  const Nanos wall = wall_now();
  std::map<std::string, Notice> before = std::exchange(firing_, {});
  for (const Notice& group : firing) firing_[alertmanager_labels(group.first())] = group;
  // A group that has only been handed to a partner is not resolved.
  std::map<std::string, std::string> ends;
  for (const Notice& notice : notices) {
    if (!command_.empty()) waiting_.push_back(message_for_command(notice, collector_, wall));
    for (const analysis::Alert& alert : notice.alerts) {
      const std::string labels = alertmanager_labels(alert);
      if (!notice.has_ended || firing_.contains(labels) || ends.contains(labels)) continue;
      const auto known = before.find(labels);
      ends[labels] =
          alertmanager_item(known != before.end() ? known->second : Notice{{alert}}, wall);
    }
  }
  const bool has_new_group = std::ranges::any_of(
      firing_, [&](const auto& entry) { return !before.contains(entry.first); });
  for (Alertmanager& server : servers_) {
    for (const auto& [labels, item] : ends) server.ends[labels] = item;
    while (server.ends.size() > most_waiting) server.ends.erase(server.ends.begin());
    server.has_news = server.has_news || has_new_group || !notices.empty();
  }
  if (waiting_.size() > most_waiting) {
    waiting_.erase(waiting_.begin(), waiting_.end() - most_waiting);
    command_fault_ = "it is too slow, so it misses notices";
    command_failed_at_ = steady_now();
  }
  if (!notices.empty() && !command_.empty()) save_queue();
}

void Delivery::advance(Nanos now) {
  for (Alertmanager& server : servers_) advance(server, now);
  advance_command();
  last_posts_.remove_if([](const Notifier& post) { return post.outcome().has_value(); });
}

void Delivery::advance(Alertmanager& server, Nanos now) try {
  if (server.run) {
    const std::optional<std::string> outcome = server.run->outcome();
    if (!outcome) return;
    end_post(server, *outcome, now);
  }
  // An empty post shows that the server can be reached, before the first alert needs it.
  if (now < server.next_post && !(server.has_news && server.fault.empty())) return;
  std::erase_if(server.ends, [&](const auto& entry) { return firing_.contains(entry.first); });
  std::vector<std::string> items;
  items.reserve(firing_.size() + server.ends.size());
  for (const auto& [labels, group] : firing_)
    items.push_back(alertmanager_item(group, wall_now() + expires_after));
  for (const auto& [labels, item] : server.ends) items.push_back(item);
  server.has_news = false;
  server.posted_ends = server.ends;
  // The URL may hold a password, which must not show among a process's arguments.
  server.run.emplace(std::vector<std::string>{"post"},
                     fmt::format("{}/api/v2/alerts\n[{}]", server.url, join(items, ",")));
} catch (const std::system_error& error) {
  end_post(server, error.what(), now);
}

void Delivery::end_post(Alertmanager& server, const std::string& fault, Nanos now) {
  server.run.reset();
  if (std::exchange(server.fault, fault) != fault && !fault.empty())
    log_(fmt::format("Alertmanager {}: {}", shown_url(server.url), fault));
  server.next_post = now + (fault.empty() ? resend_every : server.retries.next());
  if (!fault.empty()) return;
  server.retries.reset();
  std::erase_if(server.ends, [&](const auto& entry) {
    const auto posted = server.posted_ends.find(entry.first);
    return posted != server.posted_ends.end() && posted->second == entry.second;
  });
}

void Delivery::advance_command() {
  std::optional<std::string> outcome;
  try {
    if (command_run_) outcome = command_run_->outcome();
    if (command_run_ && !outcome) return;
    command_run_.reset();
    if (!waiting_.empty()) {
      command_run_.emplace(command_, waiting_.front());
      waiting_.pop_front();
      save_queue();
    }
  } catch (const std::system_error& error) {
    outcome = error.what();
  }
  if (!outcome) return;
  command_fault_ = *outcome;
  command_failed_at_ = steady_now();
  if (!command_fault_.empty()) log_("the alert command failed: " + command_fault_);
}

bool Delivery::is_busy() const {
  return command_run_ || !waiting_.empty() || !last_posts_.empty() ||
         std::ranges::any_of(servers_, [](const Alertmanager& server) {
           return server.run || (server.has_news && server.fault.empty());
         });
}

std::string Delivery::fault() const {
  std::vector<std::string> faults;
  for (const Alertmanager& server : servers_) {
    if (!server.fault.empty())
      faults.push_back(fmt::format("Alertmanager {}: {}", shown_url(server.url), server.fault));
  }
  if (!command_fault_.empty() && steady_now() - command_failed_at_ < command_fault_lasts)
    faults.push_back("the alert command failed: " + command_fault_);
  return join(faults, "; ");
}

}  // namespace tessera::alerts
