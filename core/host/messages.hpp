// What the supervisor and a plugin host say to each other.
#pragma once

#include <variant>

#include "core/base/process.hpp"
#include "core/config/config.hpp"
#include "core/plugin/sampler_instance.hpp"

namespace tessera::host {

/// The descriptors that a host inherits, in order.
enum InheritedFd { channel_fd = first_inherited_fd, ring_fd, board_fd, doorbell_fd, watchdog_fd };

/// The watchdog looks at a host when its alarm rings. A host that is well puts that off, so that
/// the supervisor can sleep.
constexpr Nanos longest_unwatched = 10s;
/// The alarm goes on ringing at this interval, which tells the supervisor if it was held up itself.
constexpr Nanos watchdog_repeat = 1s;
/// A sampler that takes longer than this may be holding up the others.
constexpr Nanos slow_sample = 100ms;

enum class State : uint8_t {
  starting,
  running,
  paused,
  unavailable,
  failing,
  closed,
  // The supervisor's verdicts:
  crashed,
  hung,
  leaking,
};

inline const char* name_of(State state) {
  static constexpr const char* names[] = {"starting", "running", "paused", "unavailable", "failing",
                                          "closed",   "crashed", "hung",   "leaking"};
  return names[static_cast<size_t>(state)];
}

struct Open {
  uint32_t slot = 0;
  std::string path;
  SamplerSetup setup;
  Nanos offset{};
  Nanos timeout{};
  bool paused = false;
  std::optional<UncheckedOptions> unchecked;
};

struct Close {
  uint32_t slot = 0;
};

struct Pause {
  uint32_t slot = 0;
  bool paused = false;
};

/// However seldom the worker sends, the journal gets the samples this often.
constexpr Nanos longest_hand_over = 10s;

/// How the worker wants to be woken.
struct HandOver {
  Nanos every{};
  pid_t follower = 0;  ///< The worker, if the host is to keep it on its own CPU.
};

using Order = std::variant<Open, Close, Pause, HandOver>;

struct StateChange {
  uint32_t slot = 0;
  State state = State::starting;
  std::string detail;
  bool confirms_order = false;  ///< It answers an Open or a Pause.
};

/// The host has grown, so the watchdog should not wait for its next look.
struct Grown {};

using Report = std::variant<StateChange, Grown>;

}  // namespace tessera::host
