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
  if (status_ || waitpid(pid_, nullptr, WNOHANG) != 0) return;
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
  } while (!channel_->closed() && steady_now() - start < timeout && !is_asked_to_stop());
  if (!channel_->closed()) return std::nullopt;
  if (!status_ && waitpid(pid_, &status_.emplace(), WNOHANG) == 0) {
    // One that is already ending keeps its own status.
    kill(pid_, SIGKILL);
    waitpid(pid_, &*status_, 0);
  }
  // The loader and spawn() end with this, once they have logged why.
  if (WIFEXITED(*status_) && WEXITSTATUS(*status_) == 127) fail("{} could not start", program_);
  return std::nullopt;
}

std::string Companion::ending() const {
  return status_ && channel_->closed() ? describe_exit(*status_) : "";
}

void Companion::ended(pid_t child, int status) {
  if (child == pid_ && !status_) status_ = status;
}

CompanionAnswer ask_companion(const std::string& name, const std::vector<std::string>& arguments,
                              const std::string& question) {
  Companion companion(name, arguments, question);
  std::optional<std::string> bytes = companion.await_answer(patience);
  return {std::move(bytes), companion.ending()};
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
