#pragma once

#include <optional>

#include "core/pipeline/pipeline.hpp"
#include "transport/native/framed_connection.hpp"
#include "transport/native/hole_search.hpp"
#include "transport/tcp.hpp"

namespace tessera::transport {

/// The other of a pair of relays or collectors. It is asked which nodes report to it, since they
/// may have failed over from here, or may die together with it. It is asked for the samples that
/// are not here, and told which alerts are firing here.
class Partner final : FramedConnection::Owner {
 public:
  /// `number` is its place in the configuration's list.
  Partner(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline,
          HoleSearch& holes, size_t number);

  /// The alerts have changed.
  void tell_soon();
  /// Passes on that these nodes are gone for good.
  void forget(const std::vector<std::string>& nodes);

  /// Takes on what one that it replaces had yet to pass on, if that had the same address.
  void take_over(const Partner& former);

  /// Why the last question got no answer. Empty if it did.
  const std::string& fault() const { return fault_; }

 private:
  bool may_receive(const FrameHeader& header) override;
  void received(FrameType type, std::string_view payload) override;
  void closed(const std::string& cause, bool peer_at_fault) override;

  void on_timer();
  void send_hello(Fd socket);
  void ask_next();

  EventLoop& loop_;
  const TlsContext& tls_context_;
  pipeline::Pipeline& pipeline_;
  HoleSearch& holes_;
  size_t number_;
  Endpoint endpoint_;
  Nanos ask_every_;
  Timer timer_;
  std::optional<Dial> dial_;
  std::optional<FramedConnection> connection_;
  bool welcomed_ = false;
  bool awaits_holdings_ = false;
  bool answered_ = false;
  bool has_news_ = false;
  bool is_telling_news_ = false;
  NodeTimes to_forget_;
  size_t told_to_forget_ = 0;  ///< How many of those this connection has carried.
  std::string fault_;
  LimitedLog log_;
};

}  // namespace tessera::transport
