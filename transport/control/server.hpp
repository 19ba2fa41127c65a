#pragma once

#include <map>

#include "core/base/channel.hpp"
#include "core/supervisor/control.hpp"
#include "transport/event_loop.hpp"

namespace tessera::transport {

/// Serves the control socket: one question and one answer on each connection.
class ControlServer {
 public:
  /// The callback must lead to a call of answer(client, ...), at once or later.
  using OnQuestion = std::function<void(uint64_t client, const control::Question&)>;

  ControlServer(EventLoop& loop, Fd listener, OnQuestion on_question);

  void answer(uint64_t client, const control::Answer& answer);
  /// Leaves new connections waiting, for the next worker.
  void stop_accepting() { accepting_ = false; }

 private:
  struct Client {
    Client(ControlServer& server, uint64_t id, Fd socket);
    Channel channel;
    Watch watch;
    bool answered = false;
  };

  void keep_spare();
  void accept();
  void serve(uint64_t id);

  EventLoop& loop_;
  Fd listener_;
  Fd spare_;  // closed to make room for a client, when all descriptors are in use
  Watch watch_;
  Timer accept_again_;
  OnQuestion on_question_;
  std::map<uint64_t, Client> clients_;
  uint64_t next_id_;
  bool accepting_ = true;
};

}  // namespace tessera::transport
