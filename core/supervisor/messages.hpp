// What the supervisor and the worker say to each other.
#pragma once

#include <variant>

#include "core/host/messages.hpp"

namespace tessera::worker {

/// The descriptors that the worker inherits, in order. TCP listeners follow.
enum InheritedFd {
  channel_fd = first_inherited_fd,
  board_fd,
  doorbell_fd,
  control_fd,
  first_listener_fd
};

/// Always the first message.
struct Setup {
  PipelineConfig pipeline;
  uint64_t run = 0;
  std::string journal_dir;
  std::string user;
  std::vector<Port> listeners;   ///< One for each inherited listener.
  std::string earlier_failures;  ///< What ended the workers before it, if several failed in a row.
};

/// Comes with the ring's descriptor.
struct AddRing {};

struct SamplerStatus {
  std::string name;
  std::string plugin;
  uint32_t slot = 0;
  host::State state = host::State::starting;
  std::string detail;
  bool isolated = false;
  int32_t pid = 0;
  uint64_t faults = 0;
  std::string last_fault;
  Nanos on_probation_until{};  ///< By the steady clock: it has not run long since its last fault.
  Nanos interval{};
};

struct Roster {
  std::vector<SamplerStatus> samplers;
};

enum class Verb : uint8_t { reload, pause, resume, restore_state_dir, restart };

/// All that the worker, which faces the network, can ask of the supervisor, which has privileges.
struct Request {
  uint64_t id = 0;
  Verb verb = Verb::reload;
  std::string name;
};

struct Reply {
  uint64_t id = 0;
  uint8_t status = 0;  ///< For the command to exit with.
  std::string text;
};

/// A configuration for which can_change_in_place() holds.
struct Reconfigure {
  PipelineConfig pipeline;
};

struct Stop {};
struct Ready {};
/// The error with which a worker exits.
struct Failure {
  std::string cause;
};

using Order = std::variant<Setup, AddRing, Roster, Reply, Stop, Reconfigure>;
using Report = std::variant<Ready, Request, Failure>;

}  // namespace tessera::worker
