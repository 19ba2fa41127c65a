#include "core/base/companion.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "core/base/error.hpp"
#include "core/base/installation.hpp"
#include "core/base/process.hpp"

namespace tessera {
namespace {

constexpr Nanos patience = 5s;

Channel channel_to_asker() {
  return Channel(Fd(fcntl(first_inherited_fd, F_DUPFD_CLOEXEC, 0)));
}

}  // namespace

bool is_asked_to_stop() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1;
}

Companion::Companion(const std::string& name, std::vector<std::string> arguments,
                     const std::string& question)
    : program_(companion_path(name)) {
  if (access(program_.c_str(), X_OK) != 0) throw_errno("cannot run " + program_);
  auto [ours, theirs] = Channel::make_pair();
  channel_.emplace(std::move(ours));
  if (!question.empty()) channel_->send(question);
  arguments.insert(arguments.begin(), program_);
  pid_ = spawn(arguments, {theirs.get()});
}

Companion::~Companion() {
  // The supervisor waits for any child, and the number of one that has ended may be another's now.
  if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  // One that hangs may be stuck in the kernel, and never end.
  waitpid(pid_, nullptr, has_answered_ ? 0 : WNOHANG);
}

std::optional<std::string> Companion::await_answer(Nanos timeout) {
  const Nanos start = steady_now();
  do {
    if (auto message = channel_->await(std::min<Nanos>(timeout, 200ms))) {
      has_answered_ = true;
      return std::move(message->bytes);
    }
  } while (!has_ended() && steady_now() - start < timeout && !is_asked_to_stop());
  if (!has_ended()) return std::nullopt;
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, &status, 0);
  }
  // The loader and spawn() end with this, once they have logged why.
  if (WIFEXITED(status) && WEXITSTATUS(status) == 127) fail("{} could not start", program_);
  return std::nullopt;
}

CompanionAnswer ask_companion(const std::string& name, const std::vector<std::string>& arguments,
                              const std::string& question) {
  Companion companion(name, arguments, question);
  std::optional<std::string> bytes = companion.await_answer(patience);
  return {std::move(bytes), companion.has_ended()};
}

std::optional<std::string> read_question() {
  std::optional<Channel::Message> message = channel_to_asker().await(patience);
  return message ? std::optional(std::move(message->bytes)) : std::nullopt;
}

void give_answer(const std::string& bytes) {
  Channel channel = channel_to_asker();
  channel.send(bytes);
  channel.await(patience);
}

}  // namespace tessera
