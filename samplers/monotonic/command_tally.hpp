#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/context.hpp>

namespace tessera::samplers {

/// Counts an interval's samples by command name, in fixed memory.
///
/// Names come from the kernel's records of forks and execs, so a process that has already ended
/// is still known, and otherwise from /proc. Each CPU's records arrive apart from the others', so
/// their times decide which is the latest, and names are looked up only when the interval ends.
class CommandTally {
 public:
  static constexpr size_t name_bytes = 15;  // the kernel's limit
  using Name = std::array<char, name_bytes + 1>;

  struct Counts {
    uint64_t all = 0;
    uint64_t user = 0;
    uint64_t kernel = 0;

    void add(const Counts& more) {
      all += more.all;
      user += more.user;
      kernel += more.kernel;
    }
  };

  struct Command {
    Name name{};
    Counts samples;
  };

  explicit CommandTally(Context context);

  /// Learns the names of the processes that exist now, which no record will announce.
  void learn_running_processes();

  void count(uint32_t pid, const Counts& samples);
  void note_fork(uint32_t pid, uint32_t parent, uint64_t time);
  void note_name(uint32_t pid, std::string_view name, uint64_t time);
  /// Records were missed, so any name that is remembered may be out of date.
  void forget_names();

  /// The interval's commands, busiest first. They are valid until clear() begins the next interval.
  std::span<const Command> rank();
  uint64_t all_samples() const { return all_samples_; }
  void clear();

 private:
  struct Process {
    uint32_t pid = 0;
    uint32_t parent = 0;
    uint64_t named_at = 0;  ///< The time of the latest fork or exec seen.
    uint64_t last_use = 0;
    Name name{};
    Counts samples;
  };

  std::span<Process> places_for(uint32_t pid);
  Process* find(uint32_t pid);
  Process& find_or_add(uint32_t pid);
  Name read_name(uint32_t pid);
  Name name_of(uint32_t pid);
  void settle(Process& process);
  void credit(const Name& name, const Counts& samples);

  std::string path_;  ///< Begins with the path of /proc.
  size_t proc_length_;
  bool sees_all_processes_;
  std::vector<Process> processes_;
  std::vector<Command> commands_;
  uint64_t uses_ = 0;
  uint64_t all_samples_ = 0;
};

}  // namespace tessera::samplers
