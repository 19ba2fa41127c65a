#include "tests/guest/driver.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>

#include "core/base/files.hpp"

namespace tessera::test {
namespace {

Guests& known_guests() {
  static Guests guests;
  return guests;
}

/// Runs `action`, and then `undo` whatever happens.
void finally(const Action& action, const Action& undo) {
  try {
    action();
  } catch (...) {
    undo();
    throw;
  }
  undo();
}

}  // namespace

void run_case(const std::string& name, const Action& body) {
  try {
    move_to_cpu(0);
    body();
    printf("result: pass: %s\n", name.c_str());
  } catch (const std::exception& error) {
    printf("result: FAIL: %s: %s\n", name.c_str(), error.what());
  }
  fflush(stdout);
}

void require(bool condition, const std::string& otherwise, Place place) {
  if (condition) return;
  const std::string file = place.file_name();
  throw CheckFailed(file.substr(file.rfind('/') + 1) + ":" + std::to_string(place.line()) + ": " +
                    otherwise);
}

void require_equal(const Value& actual, const Value& wanted, Place place) {
  std::ostringstream message;
  message << "got " << actual << ", not " << wanted;
  require(actual == wanted, message.str(), place);
}

void require_text(const std::string& whole, const std::string& part, Place place) {
  require(whole.find(part) != std::string::npos, "no '" + part + "' in: " + whole, place);
}

void require_unmet(const Action& check, Place place) {
  try {
    check();
  } catch (const CheckFailed&) {
    return;
  }
  require(false, "a check passed that should have failed", place);
}

Output shell(const std::string& command) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "r");
  if (pipe == nullptr) throw_errno("cannot run " + command);
  std::string text;
  for (int letter = fgetc(pipe); letter != EOF; letter = fgetc(pipe)) {
    text += static_cast<char>(letter);
  }
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), text};
}

void require_refusal(const std::string& arguments, int status, const std::string& part) {
  const Output output = shell("tessera sample " + arguments);
  require_text(output.text, part);
  require(std::count(output.text.begin(), output.text.end(), '\n') == 1, "said: " + output.text);
  require_equal(output.status, status);
}

void tampered(const std::string& order, const Action& action) {
  setenv("TAMPER", order.c_str(), 1);
  finally(action, [] { unsetenv("TAMPER"); });
}

void as_ordinary_user(const Action& action) {
  constexpr uid_t nobody = 65534;
  if (setresuid(nobody, nobody, 0) != 0) throw_errno("cannot give up root");
  finally(action, [] { require(setresuid(0, 0, 0) == 0, "cannot become root again"); });
}

void write_setting(const std::string& path, const std::string& value) {
  write_at(open_file(path, O_WRONLY).get(), value, 0, path);
}

void move_to_cpu(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0) throw_errno("cannot move to another CPU");
}

void spin(uint64_t iterations) {
#ifdef __aarch64__
  asm volatile("1: subs %0, %0, 1\n\tb.hs 1b" : "+r"(iterations) : : "cc");
#else
  while (iterations-- > 0) asm volatile("" : "+r"(iterations));
#endif
}

Fd open_on_cpu0(perf_event_attr attr) {
  attr.size = sizeof attr;
  Fd fd(static_cast<int>(syscall(SYS_perf_event_open, &attr, -1L, 0L, -1L, PERF_FLAG_FD_CLOEXEC)));
  if (!fd) throw_errno("cannot open a rival event");
  return fd;
}

void note_cost(const std::string& plugin) {
  SamplerRig rig(plugin, "/");
  std::vector<int64_t> costs(5);
  for (int64_t& cost : costs) cost = rig.sample_all().at(plugin).sample.duration.count();
  std::sort(costs.begin(), costs.end());
  printf("note: a sample of %s takes %lld instructions\n", plugin.c_str(),
         static_cast<long long>(costs[costs.size() / 2]));
}

bool add_guests(const Guests& guests) {
  known_guests().insert(guests.begin(), guests.end());
  return true;
}

}  // namespace tessera::test

int main(int argc, char** argv) {
  const tessera::test::Guests& guests = tessera::test::known_guests();
  // The cases would upset a real machine. Only in a guest is init the parent, with GUEST set.
  if (argc != 2 || !guests.contains(argv[1]) || getppid() != 1 || getenv("GUEST") == nullptr) {
    fputs("guest_driver runs only inside the guests of scripts/guests\n", stderr);
    return 2;
  }
  guests.find(argv[1])->second();
  puts("result: end");
  return 0;
}
