#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "transport/acceptor.hpp"
#include "transport/native/peer.hpp"

namespace tessera::transport {

/// Accepts downstream daemons, and shares the journal fairly among them.
class Receiver final : Peer::Owner {
 public:
  Receiver(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline,
           std::vector<BoundPort> listeners);

  /// Reserves this many connections for other parts of the daemon.
  void leave_connections(size_t count) { max_connections_ -= std::min(count, max_connections_); }

  /// Takes the keys and revocations that the pipeline has now, and drops the peers that they shut
  /// out.
  void review_peers();

  /// Call it when more of the journal is synced.
  void journal_grew();

  /// Syncs what has come, tells every peer so, and takes no more.
  void finish();

  /// Returns the peers' counts, after it has dropped the peers that have been away for a day.
  const pipeline::ListenerStatus& status();

 private:
  const PeerPolicy& policy() const override { return policy_; }
  void warn(const std::string& message) override { log_(message); }
  pipeline::PeerStatus& welcome(uint64_t id, const std::string& name) override;
  bool admit(uint64_t id, const FrameHeader& header, bool has_turn) override;
  void slow_down(uint64_t id) override;
  void flush_soon() override;
  void ack_when_synced(uint64_t id) override;
  void refuse(uint64_t id, const std::string& message) override;
  void drop(uint64_t id, const std::string& message) override;
  void remove(uint64_t id) override;

  void accept(Fd socket);
  void make_room();
  void serve_queues();
  void resume_slowed();
  void flush();
  std::vector<std::string> revoked_nodes_that_deliver() const;

  EventLoop& loop_;
  const TlsContext& tls_context_;
  pipeline::Pipeline& pipeline_;
  PeerPolicy policy_;
  Nanos policy_since_{};
  size_t max_connections_;
  pipeline::ListenerStatus status_;
  std::optional<Nanos> locked_out_at_;  // when a peer was last refused for want of descriptors
  std::optional<Acceptor> acceptor_;

  // Peers are known by id, so that a queue may outlive those in it.
  uint64_t next_id_ = 0;
  std::unordered_map<uint64_t, Peer> peers_;
  std::set<uint64_t> unauthenticated_;
  std::set<uint64_t> keyless_;  ///< Those of them that are not known to have shown a key.
  std::deque<uint64_t> live_queue_;
  std::deque<uint64_t> backlog_queue_;
  std::vector<uint64_t> slowed_;
  std::vector<uint64_t> awaiting_sync_;
  bool sync_wanted_ = false;

  Timer next_turns_;
  Timer next_resume_;
  Timer next_flush_;
  LimitedLog log_;
};

}  // namespace tessera::transport
