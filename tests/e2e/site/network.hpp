// Sockets for tests, all on loopback.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include <tessera/fd.hpp>

#include "transport/native/protocol.hpp"

namespace tessera::test {

/// A HOST:PORT that nothing uses. The host is this process's own, so the port stays free.
std::string free_address();

/// Throws std::system_error if the address is taken.
Fd listen_at(const std::string& address);

/// No socket if nothing listens there.
Fd connect_to(const std::string& address);

/// False if the other end has gone.
bool send_all(const Fd& socket, std::string_view bytes);

/// All that comes until the other end closes. Throws if it does not within 5 s.
std::string read_to_end(const Fd& socket);

/// A plain connection that has said hello, as a daemon of this name would.
Fd greet(const std::string& address, const std::string& name);
std::string frame(transport::FrameType type, std::string_view payload);

/// Carries connections to `target`, and fails them on request.
class Proxy {
 public:
  explicit Proxy(std::string target);
  ~Proxy();

  const std::string& address() const { return address_; }
  /// Closes the connections that are open now.
  void cut() { cut_ = true; }
  /// While stalled it accepts connections and carries nothing, like a half-dead link.
  void stall(bool stalled) { stalled_ = stalled; }
  /// In both directions.
  uint64_t bytes() const { return bytes_; }
  /// Whether `text` has passed in the clear. Set it before anything connects.
  void watch_for(std::string text) { watched_ = std::move(text); }
  bool saw_it() const { return saw_it_; }

 private:
  void run();
  bool carry(const Fd& from, const Fd& to);

  std::string target_;
  std::string address_ = free_address();
  Fd listener_;
  std::string watched_;
  std::atomic<bool> saw_it_ = false;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<bool> cut_ = false;
  std::atomic<bool> stalled_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace tessera::test
