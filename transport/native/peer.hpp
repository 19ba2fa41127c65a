#pragma once

#include <optional>
#include <unordered_map>

#include "core/codec/decoder.hpp"
#include "core/pipeline/health.hpp"
#include "transport/native/framed_connection.hpp"

namespace tessera::transport {

class Receiver;

/// One downstream daemon's connection: takes its samples in, and acknowledges them once synced.
class Peer final : FramedConnection::Owner {
 public:
  Peer(Receiver& receiver, uint64_t id, Fd socket);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// Its turn has come. This may end the peer.
  void take_turn();
  /// Goes on with a frame that it was made to leave half read. False if it must still wait. This
  /// may end the peer.
  bool resume_if_allowed();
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

  void take_hello(const Hello& hello);
  void note_delays(const NodeTimes& nodes);
  void note_clocks(const NodeTimes& nodes);
  void answer_enquiry(const NodeTimes& nodes);
  pipeline::Arrival arrival_of(const std::string& producer, Nanos now);
  void begin_frame(FrameType type, std::string_view payload);
  /// Takes records off `input`. False if it stops early, since a node has had its share.
  bool take_data(ByteReader& input);
  void end_frame();
  void note_synced();
  void on_timer();

  Receiver& receiver_;
  uint64_t id_;
  std::string address_;
  FramedConnection connection_;
  Timer timer_;
  Hello hello_;
  bool has_sent_hello_ = false;
  pipeline::PeerStatus* status_ = nullptr;  // once it has said hello, unless it is a partner
  codec::Decoder decoder_;
  /// How long the samples of each node behind a relay take to reach that.
  std::unordered_map<std::string, Nanos> delays_;
  std::pair<std::string, Nanos> last_delay_;  // a node's samples mostly come together
  /// The offsets of clocks that have been measured, each until its node's next sample.
  std::unordered_map<std::string, Nanos> clock_offsets_;
  Nanos held_until_{};  // its samples may be late for as long, since it was made to wait

  bool in_backlog_frame_ = false;
  std::optional<std::string> slowed_node_;  // while a frame is half read
  std::string unread_frame_;
  ByteReader unread_;

  uint64_t frames_synced_ = 0;
  Mark oldest_unsynced_;
  Mark newest_;
  std::optional<Mark> requested_;
  bool waiting_ = false;
  bool has_turn_ = false;
};

}  // namespace tessera::transport
