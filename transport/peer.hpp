#pragma once

#include <list>
#include <optional>

#include "core/codec/decoder.hpp"
#include "core/pipeline/health.hpp"
#include "transport/connection.hpp"

namespace tessera::transport {

class Receiver;

/// One downstream daemon's connection: takes its samples in, and acknowledges them once synced.
class Peer final : Connection::Owner {
 public:
  Peer(Receiver& receiver, uint64_t id, Fd socket);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// Its turn has come. This may end the peer.
  void take_turn();
  /// Sends the ack that it asked for. False if its data is not all synced yet.
  bool acknowledge_if_synced();
  void acknowledge();

 private:
  /// A count of frames, and the journal's end after the last of them.
  struct Mark {
    uint64_t frames = 0;
    journal::Position position;
  };

  bool may_receive(const FrameHeader& header) override;
  void received(FrameType type, std::string_view payload) override;
  void closed(const std::string& cause, bool peer_at_fault) override;

  void greet(const Hello& hello);
  void take_data(std::string_view payload);
  void note_synced();
  void on_timer();

  Receiver& receiver_;
  uint64_t id_;
  std::string address_;
  Connection connection_;
  Timer timer_;
  Hello hello_;
  pipeline::PeerStatus* status_ = nullptr;  // once it has said hello
  codec::Decoder decoder_;

  uint64_t frames_synced_ = 0;
  Mark oldest_unsynced_;
  Mark newest_;
  std::optional<Mark> requested_;
  bool waiting_ = false;
  bool has_turn_ = false;
};

}  // namespace tessera::transport
