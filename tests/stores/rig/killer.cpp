#include "tests/stores/rig/killer.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>

#include <tessera/fd.hpp>

#include "core/base/error.hpp"

namespace tessera::test {

End kill_after_calls(int calls, const std::function<void()>& action) {
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot fork");
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(1);
    raise(SIGSTOP);
    try {
      action();
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFSTOPPED(status)) return End::untraceable;
  // The child stops on its way into each call, and on its way out.
  for (int stops = 2 * calls; stops > 0 && WIFSTOPPED(status); --stops) {
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    waitpid(child, &status, 0);
  }
  if (!WIFSTOPPED(status)) {
    if (status != 0) fail("the traced child ended with wait status {}", status);
    return End::finished;
  }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return End::killed;
}

}  // namespace tessera::test
