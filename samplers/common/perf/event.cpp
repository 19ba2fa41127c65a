#include "samplers/common/perf/event.hpp"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cstring>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers::perf {
namespace {

/// A group's read begins with the number of values, the time enabled and the time running.
constexpr size_t head_words = 3;

std::string privilege_remedy(Context context) {
  KernelFile file(context.path("/proc/sys/kernel/perf_event_paranoid"));
  const auto level = to_number<int>(trimmed(file.try_read().value_or("")));
  // Level 3 is a patch of Debian's, which does not honour CAP_PERFMON.
  const std::string capability = level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
  const std::string remedy = "run as root or with " + capability;
  if (level && *level <= 0) return remedy + ", and check the security module's policy";
  return remedy + ", or set kernel.perf_event_paranoid to 0" +
         (level ? " (it is " + std::to_string(*level) + ")" : "");
}

struct Cause {
  std::string text;
  bool permanent = true;  ///< Trying again soon will not help.
};

Cause cause_of(Context context, int error) {
  switch (error) {
    case EACCES:
      return {"permission denied; " + privilege_remedy(context)};
    case EPERM:
      return {"not permitted; allow perf_event_open in any seccomp filter, and " +
              privilege_remedy(context)};
    case ENOENT:
      return {"no PMU here counts it; load the PMU's driver, or have the hypervisor expose it"};
    case ENODEV:
      return {"the CPU is offline or the device is gone; bring it back"};
    case EOPNOTSUPP:
      return {"the PMU cannot sample or filter in the way asked for; count the plain event"};
    case EINVAL:
      return {"the PMU refuses these settings; check the event's code, or ask for fewer events"};
    case ENOSYS:
      return {"the kernel has no perf events; use one built with CONFIG_PERF_EVENTS"};
    case EBUSY:
      return {"another program holds the PMU for itself; wait until it ends", false};
    case EMFILE:
      return {"too many open files; raise the limit (LimitNOFILE), or ask for fewer events", false};
    default:
      return {strerror(error), false};
  }
}

}  // namespace

Event::Event(const perf_event_attr& attr, Target target, const Event* leader) {
  perf_event_attr sized = attr;  // the kernel may write to it
  sized.size = sizeof sized;
  fd_.reset(
      static_cast<int>(syscall(SYS_perf_event_open, &sized, long{target.pid}, long{target.cpu},
                               long{leader != nullptr ? leader->fd() : -1}, PERF_FLAG_FD_CLOEXEC)));
  if (!fd_) error_ = errno;
}

bool Event::enable() const {
  return ioctl(fd(), PERF_EVENT_IOC_ENABLE, 0UL) == 0;
}

bool Event::disable() const {
  return ioctl(fd(), PERF_EVENT_IOC_DISABLE, 0UL) == 0;
}

std::optional<uint64_t> Event::count() const {
  uint64_t value = 0;
  if (::read(fd(), &value, sizeof value) != sizeof value) return std::nullopt;
  return value;
}

std::string open_failure(Context context, const std::string& what, int error) {
  return "cannot open " + what + ": " + cause_of(context, error).text;
}

void throw_open_failure(Context context, const std::string& what, int error) {
  const std::string message = open_failure(context, what, error);
  if (cause_of(context, error).permanent) throw Unavailable(message);
  throw std::runtime_error(message);
}

int Group::add(perf_event_attr attr) {
  if (empty()) {
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  } else {
    // This does not use the group format, in which a member that was split off can report its old
    // leader's value.
    attr.read_format = 0;
    attr.pinned = 0;
    attr.disabled = 0;
  }
  Event event(attr, target_, empty() ? nullptr : &leader());
  if (!event) return event.error();
  events_.push_back(std::move(event));
  words_.resize(head_words + size());
  return 0;
}

void Group::close() {
  // Members are closed first, since without their leader each would be scheduled on its own.
  while (!empty()) events_.pop_back();
}

GroupReading Group::read() {
  using Status = GroupReading::Status;
  if (empty()) return {};
  const ssize_t got = ::read(leader().fd(), words_.data(), words_.size() * sizeof(uint64_t));
  if (got == 0) return {Status::no_counter};
  if (got < 0) return {};
  const uint64_t count = words_[0];
  if (count == 0 || count > size() ||
      static_cast<size_t>(got) != (head_words + count) * sizeof(uint64_t)) {
    return {};
  }
  const bool whole = count == size();
  return {whole ? Status::ok : Status::broken, words_[1], words_[2],
          std::span(words_).subspan(head_words, whole ? count : 1)};
}

}  // namespace tessera::samplers::perf
