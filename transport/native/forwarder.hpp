#pragma once

#include <optional>
#include <random>
#include <vector>

#include "core/base/backoff.hpp"
#include "core/pipeline/pipeline.hpp"
#include "transport/native/framed_connection.hpp"
#include "transport/tcp.hpp"

namespace tessera::transport {

/// The sink that pushes the journal upstream, oldest first, from the oldest unacknowledged entry.
class Forwarder final : FramedConnection::Owner {
 public:
  Forwarder(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline);

  /// Sends, unless that has been done in this period of forward.every. With `expects_more` it waits
  /// a little for another call, so that a round of several hosts goes in one write.
  void journal_grew(bool expects_more);

  /// Sends all that is left, and asks to have it acknowledged.
  void finish();
  /// Whether there is no more to wait for after finish().
  bool finished() const;

  /// Sends no more, and asks to have what was sent acknowledged. Another forwarder that took over
  /// before that would send those samples again, perhaps to another collector.
  void retire();
  bool is_retiring() const { return retiring_; }
  bool has_unacknowledged() const { return session_ && !session_->in_flight.empty(); }

 private:
  /// A frame that is not acknowledged yet.
  struct InFlight {
    journal::Position end;
    uint64_t samples;
    size_t bytes;
  };

  /// What the next tier knows of a node behind this relay.
  struct Described {
    std::optional<Nanos> delay;
    Nanos clock_offset{};
  };

  /// What lasts for as long as one connection.
  struct Session {
    std::optional<Dial> dial;
    std::optional<FramedConnection> connection;
    bool welcomed = false;
    codec::Encoder encoder;
    std::vector<InFlight> in_flight;
    size_t bytes_in_flight = 0;
    size_t bytes_unrequested = 0;  // since the last request for an ack
    uint64_t values_unrequested = 0;
    uint64_t frames_acked = 0;
    bool knows_node_frames = false;
    uint64_t sent_routes_version = 0;
    std::map<std::string, Described> described;
    bool behind = true;
    std::optional<Nanos> last_caught_up;
    bool leaving = false;  // to go back to the first choice, or to retire
    bool sent_since_ack = false;
    bool owes_send = false;  // that of the latest period
    Nanos fail_back_at = Nanos::max();
  };

  bool may_receive(const FrameHeader& header) override;
  void received(FrameType type, std::string_view payload) override;
  void closed(const std::string& cause, bool peer_at_fault) override;

  const Endpoint& target() const {
    return config_.to[(first_choice_ + choice_) % config_.to.size()];
  }
  void on_deadline();
  void dial(Nanos timeout);
  void send_hello(Fd socket);
  void welcomed();
  void acknowledged(const Ack& ack);
  void send();
  void describe_nodes();
  /// Returns whether it reached the journal's end.
  bool send_frame(bool backlog);
  Nanos jitter(Nanos most);

  EventLoop& loop_;
  const TlsContext& tls_context_;
  std::string name_;
  ForwardConfig config_;
  const pipeline::Admission& admission_;
  const pipeline::Latest& latest_;
  bool is_relay_;
  journal::Journal& journal_;
  journal::Cursor& cursor_;
  journal::Reader reader_;

  size_t first_choice_;
  size_t choice_ = 0;                 // counted from the first
  std::optional<size_t> refused_by_;  // the choice whose refusal is the cursor's fault
  std::unique_ptr<Session> session_;
  std::string payload_;
  Nanos first_growth_{};  ///< When the journal first grew in the latest period, by the wall clock.
  bool failing_back_ = false;
  bool finishing_ = false;
  bool retiring_ = false;
  Nanos timeout_{};  // of the deadline that is running

  Timer deadline_;  // of the connection, or of the wait before the next
  Timer next_send_;
  Backoff redials_{250ms, 8s};
  std::minstd_rand random_;
  std::vector<LimitedLog> logs_;  // one for each target
};

}  // namespace tessera::transport
