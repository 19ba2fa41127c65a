// Work that may crash, hang or give up privileges is done by a short-lived companion program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/channel.hpp"

namespace tessera {

/// Whether SIGTERM or SIGINT is pending. The supervisor keeps them blocked until it is ready.
bool is_asked_to_stop();

/// A running companion, which has a Channel as its first inherited descriptor.
class Companion {
 public:
  /// Sends it the question, if there is one. Throws if it cannot start.
  Companion(const std::string& name, std::vector<std::string> arguments,
            const std::string& question);
  Companion(const Companion&) = delete;
  Companion& operator=(const Companion&) = delete;
  /// Kills it.
  ~Companion();

  /// Its first message. Nothing if it ends or time is up first, or if this process is told to stop.
  /// Throws if it could not start.
  std::optional<std::string> await_answer(Nanos timeout);
  /// How it ended, once await_answer() has given nothing. Empty if it still runs.
  std::string ending() const;
  pollfd awaited() const { return {channel_->fd(), channel_->poll_events(), 0}; }
  /// A process that waits for any of its children must pass each one's status on.
  void ended(pid_t child, int status);

 private:
  std::string program_;
  std::optional<Channel> channel_;
  pid_t pid_ = 0;
  std::optional<int> status_;  ///< With this, the pid may be another process's.
  bool has_answered_ = false;
};

struct CompanionAnswer {
  std::optional<std::string> bytes;
  std::string ending;  ///< Without an answer, how it ended. Empty if it hangs.
};

/// Runs a companion for 5 s at most.
CompanionAnswer ask_companion(const std::string& name, const std::vector<std::string>& arguments,
                              const std::string& question = "");

/// The companion's side. The first returns nothing if the asker has gone.
std::optional<std::string> read_question();
void give_answer(const std::string& bytes);

}  // namespace tessera
