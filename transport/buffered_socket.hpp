#pragma once

#include <string>

#include "transport/event_loop.hpp"
#include "transport/tls_socket.hpp"

namespace tessera::transport {

/// A plain TCP connection with buffers both ways, for LDMS and HTTP.
class BufferedSocket {
 public:
  /// While this much output is unsent, no more of the peer's requests are read.
  static constexpr size_t high_water = 1 << 20;

  /// received() and drained() may throw a std::runtime_error, which ends the connection.
  class Owner {
   public:
    /// Takes the message that `input` begins with, and returns its size, or 0 if it is not whole.
    virtual size_t received(std::string_view input) = 0;
    /// All output has been written. The owner may add more.
    virtual void drained() {}
    /// This is the last call, and the only one within which the owner may destroy the socket.
    virtual void closed(const std::string& cause) = 0;

   protected:
    ~Owner() = default;
  };

  BufferedSocket(EventLoop& loop, Fd socket, Owner& owner);

  int fd() const { return socket_.fd(); }

  /// What is added here is written from the event loop.
  std::string& output();
  size_t unsent() const { return output_.size() - written_; }

  /// Closes the connection. The event loop later calls Owner::closed().
  void abort(std::string cause);

 private:
  void on_ready();
  void exchange();
  /// Passes the input to the owner. Returns false if it stopped because of `high_water`.
  bool deliver();
  void write();

  Owner& owner_;
  TlsSocket socket_;
  Watch watch_;
  Timer soon_;
  std::string input_;
  std::string output_;
  size_t written_ = 0;
  std::string abort_cause_;
  bool exchanging_ = false;
};

}  // namespace tessera::transport
