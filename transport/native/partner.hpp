#pragma once

#include <optional>

#include "core/pipeline/pipeline.hpp"
#include "transport/native/framed_connection.hpp"
#include "transport/tcp.hpp"

namespace tessera::transport {

/// The other of a pair of relays or collectors. It is asked about the nodes that are overdue here,
/// since they may have failed over to it. While no node is overdue, no connection is made.
class Partner final : FramedConnection::Owner {
 public:
  Partner(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline,
          Endpoint endpoint);

  /// Why the last question got no answer. Empty if it did.
  const std::string& fault() const { return fault_; }

 private:
  bool may_receive(const FrameHeader& header) override;
  void received(FrameType type, std::string_view payload) override;
  void closed(const std::string& cause, bool peer_at_fault) override;

  void on_timer();
  void send_hello(Fd socket);
  NodeTimes overdue_nodes() const;

  EventLoop& loop_;
  const TlsContext& tls_context_;
  pipeline::Pipeline& pipeline_;
  Endpoint endpoint_;
  Nanos ask_every_;
  Timer timer_;
  std::optional<Dial> dial_;
  std::optional<FramedConnection> connection_;
  bool welcomed_ = false;
  bool answered_ = false;
  std::string fault_;
  LimitedLog log_;
};

}  // namespace tessera::transport
