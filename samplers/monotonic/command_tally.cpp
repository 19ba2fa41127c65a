#include "samplers/monotonic/command_tally.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include <tessera/fd.hpp>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {
namespace {

using Name = CommandTally::Name;

constexpr size_t most_processes = 4096;
constexpr size_t places_per_pid = 4;
constexpr size_t most_commands = 1024;
constexpr int most_ancestors = 8;

Name to_name(std::string_view text) {
  Name name{};
  text.substr(0, text.find('\0')).copy(name.data(), CommandTally::name_bytes);
  return name;
}

bool is_known(const Name& name) {
  return name[0] != '\0';
}

/// The first pid namespace has a fixed number. A kernel without namespaces has no such link.
bool is_in_first_pid_namespace(Context context) {
  const std::string name = link_name(context.path("/proc/self/ns/pid"));
  return name.empty() || name == "pid:[4026531836]";
}

}  // namespace

CommandTally::CommandTally(Context context)
    : path_(context.path("/proc/")),
      proc_length_(path_.size()),
      sees_all_processes_(is_in_first_pid_namespace(context)),
      processes_(most_processes) {
  path_.reserve(proc_length_ + sizeof "4294967295/comm");
  commands_.reserve(most_commands);
}

void CommandTally::learn_running_processes() {
  for (const std::string& entry : DirectoryWatch().list(path_.substr(0, proc_length_))) {
    if (const auto pid = to_number<uint32_t>(entry)) find_or_add(*pid).name = read_name(*pid);
  }
}

void CommandTally::count(uint32_t pid, const Counts& samples) {
  all_samples_ += samples.all;
  // Pid 0 is the idle task, or one outside our pid namespace; -1 is a task that is being reaped.
  if (pid == 0 && samples.user == 0 && sees_all_processes_) credit(to_name("swapper"), samples);
  if (pid != 0 && pid != UINT32_MAX) find_or_add(pid).samples.add(samples);
}

void CommandTally::note_fork(uint32_t pid, uint32_t parent, uint64_t time) {
  if (pid == 0) return;
  Process& process = find_or_add(pid);
  if (time < process.named_at) return;
  process.named_at = time;
  process.parent = parent;
  process.name = {};
}

void CommandTally::note_name(uint32_t pid, std::string_view name, uint64_t time) {
  if (pid == 0) return;
  Process& process = find_or_add(pid);
  if (time < process.named_at) return;
  process.named_at = time;
  process.parent = 0;
  process.name = to_name(name);
}

void CommandTally::forget_names() {
  for (Process& process : processes_) {
    process.parent = 0;
    process.name = {};
  }
}

std::span<const CommandTally::Command> CommandTally::rank() {
  for (Process& process : processes_) settle(process);
  std::sort(commands_.begin(), commands_.end(), [](const Command& a, const Command& b) {
    return std::tie(b.samples.all, a.name) < std::tie(a.samples.all, b.name);
  });
  return commands_;
}

void CommandTally::clear() {
  commands_.clear();
  all_samples_ = 0;
}

std::span<CommandTally::Process> CommandTally::places_for(uint32_t pid) {
  return std::span(processes_).subspan(pid * places_per_pid % most_processes, places_per_pid);
}

CommandTally::Process* CommandTally::find(uint32_t pid) {
  for (Process& process : places_for(pid)) {
    if (process.pid == pid) return &process;
  }
  return nullptr;
}

CommandTally::Process& CommandTally::find_or_add(uint32_t pid) {
  Process* process = find(pid);
  if (process == nullptr) {
    const std::span<Process> places = places_for(pid);
    process = &*std::min_element(places.begin(), places.end(), [](const auto& a, const auto& b) {
      return a.last_use < b.last_use;
    });
    settle(*process);
    *process = {pid};
  }
  process->last_use = ++uses_;
  return *process;
}

Name CommandTally::read_name(uint32_t pid) {
  char digits[10];
  path_.resize(proc_length_);
  path_.append(digits, std::to_chars(digits, std::end(digits), pid).ptr - digits).append("/comm");
  const Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  char buffer[name_bytes + 1];
  const ssize_t got = file ? read(file.get(), buffer, sizeof buffer) : 0;
  std::string_view text(buffer, std::max<ssize_t>(got, 0));
  if (text.ends_with('\n')) text.remove_suffix(1);
  return to_name(text);
}

/// A process that forked and ended without an exec had its parent's name.
Name CommandTally::name_of(uint32_t pid) {
  for (int ancestors = 0; pid != 0 && ancestors <= most_ancestors; ++ancestors) {
    const Process* process = find(pid);
    if (process != nullptr && is_known(process->name)) return process->name;
    if (const Name name = read_name(pid); is_known(name)) return name;
    pid = process != nullptr ? process->parent : 0;
  }
  return {};
}

/// Moves a process's samples to its command.
void CommandTally::settle(Process& process) {
  if (process.samples.all == 0) return;
  process.name = name_of(process.pid);
  if (is_known(process.name)) credit(process.name, process.samples);
  process.samples = {};
}

void CommandTally::credit(const Name& name, const Counts& samples) {
  const auto found = std::find_if(commands_.begin(), commands_.end(),
                                  [&](const Command& command) { return command.name == name; });
  if (found != commands_.end()) {
    found->samples.add(samples);
  } else if (commands_.size() < most_commands) {
    commands_.push_back({name, samples});
  }
}

}  // namespace tessera::samplers
