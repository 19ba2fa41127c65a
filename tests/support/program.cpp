#include "tests/support/program.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <json/reader.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <memory>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

Fd capture_file() {
  Fd file(memfd_create("output", MFD_CLOEXEC));
  if (!file || fcntl(file.get(), F_SETFL, O_APPEND) != 0) throw_errno("cannot capture output");
  return file;
}

std::string captured(const Fd& file) {
  return slurp(fmt::format("/proc/self/fd/{}", file.get()));
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

bool eventually(const std::function<bool()>& condition, Nanos patience) {
  const Nanos deadline = steady_now() + patience;
  for (Nanos pause = 1ms; !condition(); pause = std::min<Nanos>(2 * pause, 50ms)) {
    if (steady_now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::string preload(const Words& libraries) {
  Words paths;
  // ASan insists on being loaded first.
  Dl_info runtime{};
  if (void* symbol = dlsym(RTLD_DEFAULT, "__asan_init"); symbol && dladdr(symbol, &runtime) != 0) {
    paths.emplace_back(runtime.dli_fname);
  }
  // So that a suite which runs a year ahead stays there.
  if (const char* inherited = getenv("LD_PRELOAD")) paths.emplace_back(inherited);
  for (const std::string& name : libraries)
    paths.push_back(build_path("tests/lib/lib" + name + ".so"));
  return "LD_PRELOAD=" + join(paths, ":");
}

Json::Value parse_json(const std::string& text) {
  Json::CharReaderBuilder builder;
  Json::CharReaderBuilder::strictMode(&builder.settings_);
  const std::unique_ptr<Json::CharReader> reader(builder.newCharReader());
  Json::Value value;
  std::string cause;
  if (!reader->parse(text.data(), text.data() + text.size(), &value, &cause)) {
    fail("not JSON ({}): {}", cause, text);
  }
  return value;
}

std::vector<Json::Value> parse_json_lines(const std::string& text) {
  std::vector<Json::Value> values;
  for (const std::string& line : split(trimmed(text), '\n')) values.push_back(parse_json(line));
  return values;
}

Process::Process(const Words& command, const Words& environment)
    : out_(capture_file()), err_(capture_file()) {
  // Prepared before the fork: the test may have threads.
  Words arguments = command;
  Words variables = environment;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view variable = *inherited;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    if (std::none_of(environment.begin(), environment.end(),
                     [&](const std::string& added) { return added.starts_with(name); })) {
      variables.emplace_back(variable);
    }
  }
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(variables);

  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot start " + command[0]);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGPIPE, SIG_DFL);
  dup2(out_.get(), STDOUT_FILENO);
  dup2(err_.get(), STDERR_FILENO);
  execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

Process::~Process() {
  if (status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

void Process::signal(int number) {
  if (running()) kill(pid_, number);
}

std::string Process::out() const {
  return captured(out_);
}

std::string Process::err() const {
  return captured(err_);
}

Outcome Process::wait(Nanos patience) {
  if (!eventually([&] { return !running(); }, patience)) fail("a program did not end: {}", err());
  return {*status_, out(), err()};
}

Outcome run(const Words& command, const Words& environment) {
  return Process(command, environment).wait();
}

Outcome run_tessera(const Words& arguments, const Words& environment) {
  Words command = {build_path("bin/tessera")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run(command, environment);
}

}  // namespace tessera::test
