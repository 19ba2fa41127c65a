// perf events and groups of them. The kernel is reached only through libc's syscall(), read() and
// ioctl(), which tests interpose.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tessera/context.hpp>
#include <tessera/fd.hpp>

namespace tessera::samplers::perf {

/// Whose work an event counts.
struct Target {
  pid_t pid;
  int cpu;

  static Target on_cpu(int number) { return {-1, number}; }
  static Target this_thread() { return {0, -1}; }
};

class Event {
 public:
  Event() = default;
  /// Does not throw, since callers often expect a refusal. Test the event, and see error().
  Event(const perf_event_attr& attr, Target target, const Event* leader = nullptr);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  /// The errno of a failed open.
  int error() const { return error_; }
  int fd() const { return fd_.get(); }

  /// Each returns false, with errno set, if the kernel refuses. On a leader, they start and stop
  /// its group.
  bool enable() const;
  bool disable() const;

  /// The count of an event whose read_format is 0. Nothing if the read fails or is empty.
  std::optional<uint64_t> count() const;

 private:
  Fd fd_;
  int error_ = 0;
};

/// Returns the line "cannot open WHAT: cause; remedy" for the errno of a failed open.
std::string open_failure(Context context, const std::string& what, int error);
/// Throws that line: as Unavailable if hardware or privilege is lacking, else as a plain error.
[[noreturn]] void throw_open_failure(Context context, const std::string& what, int error);

struct GroupReading {
  enum class Status : uint8_t {
    ok,
    no_counter,  ///< The group is pinned and did not fit. It stays so until it is enabled again.
    broken,      ///< It has lost members, as when its CPU or device goes. Only times are valid.
    failed,      ///< The read failed, or gave nonsense.
  };

  Status status = Status::failed;
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;
  /// The values are in the order of adding, and are valid until the group is next used. A broken
  /// group has only the leader's.
  std::span<const uint64_t> values;

  bool ok() const { return status == Status::ok; }
};

/// Events that count over the same periods, and are read in one call.
class Group {
 public:
  explicit Group(Target target) : target_(target) {}

  /// Opens one more event, and returns 0 or the errno; a failure leaves the group as it was. The
  /// first event leads. The group sets read_format, and clears `pinned` and `disabled` on members.
  int add(perf_event_attr attr);
  /// Closes every event. Adding as many again allocates nothing.
  void close();

  size_t size() const { return events_.size(); }
  bool empty() const { return events_.empty(); }
  const Event& leader() const { return events_.at(0); }
  /// Once the group is broken, member(i).count() still gives the last value of each but the leader.
  const Event& member(size_t index) const { return events_.at(index); }

  /// Does not allocate.
  GroupReading read();

 private:
  Target target_;
  std::vector<Event> events_;
  std::vector<uint64_t> words_;
};

}  // namespace tessera::samplers::perf
