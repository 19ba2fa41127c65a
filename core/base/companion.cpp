#include "core/base/companion.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "core/base/channel.hpp"
#include "core/base/error.hpp"
#include "core/base/installation.hpp"
#include "core/base/process.hpp"

namespace tessera {
namespace {

constexpr Nanos timeout = 5s;

/// The supervisor keeps these signals blocked until it is ready for them.
bool asked_to_stop() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1;
}

Channel channel_to_asker() {
  return Channel(Fd(fcntl(first_inherited_fd, F_DUPFD_CLOEXEC, 0)));
}

}  // namespace

CompanionAnswer ask_companion(const std::string& name, const std::vector<std::string>& arguments,
                              const std::string& question) {
  std::vector<std::string> command = arguments;
  const std::string program = companion_path(name);
  command.insert(command.begin(), program);
  if (access(program.c_str(), X_OK) != 0) throw_errno("cannot run " + program);
  auto [ours, theirs] = Channel::make_pair();
  const pid_t child = spawn(command, {theirs.get()});
  theirs.reset();
  Channel channel(std::move(ours));
  if (!question.empty()) channel.send(question);
  const Nanos deadline = steady_now() + timeout;
  std::optional<Channel::Message> message;
  do {
    message = channel.await(200ms);
  } while (!message && !channel.closed() && steady_now() < deadline && !asked_to_stop());
  kill(child, SIGKILL);
  // One that hangs may be stuck in the kernel, and never end.
  int status = 0;
  waitpid(child, &status, message || channel.closed() ? 0 : WNOHANG);
  if (message) return {std::move(message->bytes)};
  // The loader and spawn() end with this, once they have logged why.
  if (WIFEXITED(status) && WEXITSTATUS(status) == 127) fail("{} could not start", program);
  return {.has_crashed = channel.closed()};
}

std::optional<std::string> read_question() {
  std::optional<Channel::Message> message = channel_to_asker().await(timeout);
  return message ? std::optional(std::move(message->bytes)) : std::nullopt;
}

void give_answer(const std::string& bytes) {
  Channel channel = channel_to_asker();
  channel.send(bytes);
  channel.await(timeout);
}

}  // namespace tessera
