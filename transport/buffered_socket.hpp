#pragma once

#include <string>

#include "transport/event_loop.hpp"
#include "transport/tls_socket.hpp"

namespace tessera::transport {

/// A plain TCP connection with buffers both ways, for the protocols of other monitors.
class BufferedSocket {
 public:
  /// A peer that leaves this much unread gets no more of its requests looked at.
  static constexpr size_t high_water = 1 << 20;

  /// The first two may throw a std::runtime_error, which ends the connection.
  class Owner {
   public:
    /// Takes the message that `input` begins with, and returns its size, or 0 if it is not whole.
    virtual size_t received(std::string_view input) = 0;
    /// All output has been written. It may add more.
    virtual void drained() {}
    /// The last call. Only here may the owner destroy the stream from within a call.
    virtual void closed(const std::string& cause) = 0;

   protected:
    ~Owner() = default;
  };

  BufferedSocket(EventLoop& loop, Fd socket, Owner& owner);

  int fd() const { return socket_.fd(); }

  /// What is added here is written from the event loop.
  std::string& output();
  size_t unsent() const { return output_.size() - written_; }

  /// Ends in Owner::closed(), from the event loop.
  void abort(std::string cause);

 private:
  void on_ready();
  void exchange();
  /// False if it stopped at the high water.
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
