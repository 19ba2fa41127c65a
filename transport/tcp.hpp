#pragma once

#include <string>

#include <tessera/fd.hpp>

#include "core/config/config.hpp"
#include "transport/event_loop.hpp"

namespace tessera::transport {

/// One attempt to resolve a name and connect to it. Destroying it gives up.
class Dial {
 public:
  /// The callback gets a connected socket, or else the cause of the failure.
  using Done = std::function<void(Fd socket, const std::string& cause)>;

  Dial(EventLoop& loop, const Endpoint& endpoint, Done done);
  Dial(const Dial&) = delete;
  Dial& operator=(const Dial&) = delete;
  ~Dial();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The address at the other end of a socket, or "?".
std::string remote_address(int socket);

}  // namespace tessera::transport
