#include "transport/native/receiver.hpp"

#include <algorithm>

#include "core/base/resource_limits.hpp"
#include "core/base/text.hpp"
#include "core/config/host_names.hpp"

namespace tessera::transport {
namespace {

constexpr size_t max_keyless = 2048;
constexpr Nanos flush_delay = 20ms;
constexpr Nanos turn_interval = 5ms;

}  // namespace

Receiver::Receiver(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline,
                   std::vector<BoundPort> listeners)
    : loop_(loop),
      tls_context_(tls_context),
      pipeline_(pipeline),
      policy_(pipeline.config().security),
      max_connections_(connection_limit()),
      acceptor_(std::in_place, loop, std::move(listeners),
                [this](Fd socket, const Port&) { accept(std::move(socket)); }),
      next_turns_(loop, [this] { serve_queues(); }),
      next_resume_(loop, [this] { resume_slowed(); }),
      next_flush_(loop, [this] { flush(); }) {}

void Receiver::accept(Fd socket) {
  const uint64_t id = next_id_++;
  Peer::Owner& owner = *this;
  peers_.try_emplace(id, loop_, std::move(socket), tls_context_, pipeline_, owner, id);
  unauthenticated_.insert(id);
  keyless_.insert(id);
  make_room();
}

void Receiver::review_peers() {
  policy_ = PeerPolicy(pipeline_.config().security);
  policy_since_ = steady_now();
  for (auto peer = peers_.begin(); peer != peers_.end();) (peer++)->second.review();
}

/// Past a limit, closes the oldest unauthenticated connection. A real peer sends its hello long
/// before it becomes the oldest.
void Receiver::make_room() {
  if (peers_.size() > max_connections_) {
    // Peers count as locked out only if they, and not unauthenticated connections, hold most of the
    // descriptors.
    if (unauthenticated_.size() <= peers_.size() / 2) locked_out_at_ = steady_now();
    refuse(
        *unauthenticated_.begin(),
        fmt::format("refused a connection: the limit on open files allows {}", max_connections_));
  } else if (keyless_.size() > max_keyless) {
    const uint64_t oldest = keyless_.extract(keyless_.begin()).value();
    // When a whole site dials at once, closing this one would only waste its handshake.
    if (peers_.at(oldest).has_shown_key()) return;
    refuse(oldest,
           fmt::format("refused a connection: over {} have not authenticated", max_keyless));
  }
}

pipeline::PeerStatus& Receiver::welcome(uint64_t id, const std::string& name) {
  unauthenticated_.erase(id);
  keyless_.erase(id);
  return status_.peers[name];
}

void Receiver::refuse(uint64_t id, const std::string& message) {
  ++status_.refused;
  drop(id, message);
}

void Receiver::drop(uint64_t id, const std::string& message) {
  log_(message);
  remove(id);
}

void Receiver::remove(uint64_t id) {
  unauthenticated_.erase(id);
  keyless_.erase(id);
  peers_.erase(id);
}

bool Receiver::admit(uint64_t id, const FrameHeader& header, bool has_turn) {
  pipeline::Admission& admission = pipeline_.admission();
  const bool backlog = header.type == FrameType::backlog;
  std::deque<uint64_t>& queue = backlog ? backlog_queue_ : live_queue_;
  if (has_turn ||
      (queue.empty() && (backlog ? admission.admits_backlog() : admission.admits_live()))) {
    admission.charge(header.payload_size, backlog);
    return true;
  }
  queue.push_back(id);
  next_turns_.set_at_latest(turn_interval);
  return false;
}

void Receiver::serve_queues() {
  pipeline::Admission& admission = pipeline_.admission();
  flush();
  const Nanos until = steady_now() + turn_interval;
  while (steady_now() < until) {
    const bool live = !live_queue_.empty() && admission.admits_live();
    if (!live && (backlog_queue_.empty() || !admission.admits_backlog())) {
      if (!live_queue_.empty() || !backlog_queue_.empty()) next_turns_.set(turn_interval);
      return;
    }
    std::deque<uint64_t>& queue = live ? live_queue_ : backlog_queue_;
    const auto peer = peers_.find(queue.front());
    queue.pop_front();
    if (peer != peers_.end()) peer->second.take_turn();
  }
  next_turns_.set(0ns);
}

void Receiver::slow_down(uint64_t id) {
  slowed_.push_back(id);
  next_resume_.set_at_latest(2 * turn_interval);
}

void Receiver::resume_slowed() {
  std::vector<uint64_t> waiting = std::exchange(slowed_, {});
  // The first peer to resume takes what room there is, so the order rotates.
  if (!waiting.empty()) std::rotate(waiting.begin(), waiting.begin() + 1, waiting.end());
  for (const uint64_t id : waiting) {
    const auto peer = peers_.find(id);
    if (peer != peers_.end() && !peer->second.resume_if_allowed()) slow_down(id);
  }
}

/// One write serves all the peers that send at about the same time.
void Receiver::flush_soon() {
  if (next_flush_.left() == Nanos::max()) next_flush_.set(flush_delay);
}

void Receiver::flush() {
  journal::Journal& journal = pipeline_.journal();
  if (!journal.flush()) return next_flush_.set(100ms);
  if (std::exchange(sync_wanted_, false)) {
    journal.sync_soon();
    journal_grew();  // their data may be synced already
  }
  journal.trim();
}

void Receiver::ack_when_synced(uint64_t id) {
  awaiting_sync_.push_back(id);
  sync_wanted_ = true;
  next_flush_.set_at_latest(1ms);
}

void Receiver::journal_grew() {
  std::erase_if(awaiting_sync_, [&](uint64_t id) {
    const auto peer = peers_.find(id);
    return peer == peers_.end() || peer->second.acknowledge_if_synced();
  });
}

void Receiver::finish() {
  acceptor_.reset();
  pipeline_.journal().settle();
  for (auto& [id, peer] : peers_) peer.acknowledge();
  peers_.clear();
  unauthenticated_.clear();
  keyless_.clear();
}

/// Their samples are kept, since a relay may have taken them before the node was lost.
std::vector<std::string> Receiver::revoked_nodes_that_deliver() const {
  std::vector<std::string> names;
  if (pipeline_.config().security.revoked.empty()) return names;
  const Nanos now = steady_now();
  pipeline_.latest().for_each_node([&](const std::string& name, const pipeline::Node& node) {
    const Nanos since =
        std::max(policy_since_, now - pipeline::lifetime(node.interval, node.delay));
    if (!node.is_local && node.heard_since_start && node.last_heard > since &&
        policy_.is_revoked(name))
      names.push_back(name);
  });
  return names;
}

const pipeline::ListenerStatus& Receiver::status() {
  std::erase_if(status_.peers, [now = steady_now()](const auto& entry) {
    return entry.second.connections == 0 && now - entry.second.last_contact > 24h;
  });
  std::vector<std::string> faults;
  // A peer that is locked out dials again within 8 s.
  if (locked_out_at_ && steady_now() - *locked_out_at_ < 20s) {
    faults.push_back(
        fmt::format("peers are locked out: ulimit -n allows {} open files, and so {} connections",
                    open_file_limit(), max_connections_));
  }
  if (const std::vector<std::string> names = revoked_nodes_that_deliver(); !names.empty()) {
    faults.push_back("a relay or LDMS still passes on the samples of revoked nodes: " +
                     compress_hosts(names));
  }
  status_.fault = join(faults, "; ");
  return status_;
}

}  // namespace tessera::transport
