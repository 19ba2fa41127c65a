#pragma once

#include <poll.h>

#include <deque>
#include <optional>
#include <string>

#include <tessera/fd.hpp>

#include "core/base/clock.hpp"

namespace tessera {

/// Messages, each with at most one descriptor, over a Unix stream socket. It never blocks unless
/// asked to wait: what the socket will not take is queued.
class Channel {
 public:
  struct Message {
    std::string bytes;
    Fd descriptor;
  };

  /// A connected pair of sockets.
  static std::pair<Fd, Fd> make_pair();

  explicit Channel(Fd socket, size_t max_message = 16 << 20)
      : socket_(std::move(socket)), max_message_(max_message) {}

  int fd() const { return socket_.get(); }
  /// Whether the other end has gone. Messages that came before may still be received.
  bool closed() const { return closed_; }

  void send(std::string_view bytes, int descriptor = -1);
  /// Sends what is queued, as far as the socket takes it.
  void flush();
  bool has_unsent() const { return !unsent_.empty(); }
  short poll_events() const { return has_unsent() ? POLLIN | POLLOUT : POLLIN; }

  /// The next whole message, if one has come. Throws FormatError for one over the limit.
  std::optional<Message> receive();
  /// The same, but flushes and waits until one comes, the other end goes, or time is up.
  std::optional<Message> await(Nanos timeout);

 private:
  bool read_more(size_t wanted);

  Fd socket_;
  size_t max_message_;
  bool closed_ = false;
  std::deque<Message> unsent_;
  size_t sent_of_first_ = 0;
  Message partial_;
};

}  // namespace tessera
