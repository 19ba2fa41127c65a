#include "transport/receiver.hpp"

#include <sys/resource.h>

namespace tessera::transport {
namespace {

constexpr size_t max_strangers = 2048;
constexpr Nanos flush_delay = 20ms;
constexpr Nanos turn_interval = 5ms;

/// Leaves descriptors for the journal and the stores.
size_t connection_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - std::min<rlim_t>(limit.rlim_cur / 4, 1024);
}

}  // namespace

Receiver::Receiver(EventLoop& loop, const Security& security, pipeline::Pipeline& pipeline,
                   std::vector<BoundPort> listeners)
    : loop_(loop),
      security_(security),
      pipeline_(pipeline),
      max_connections_(connection_limit()),
      acceptor_(std::in_place, loop, std::move(listeners),
                [this](Fd socket, const Port&) { accept(std::move(socket)); }),
      next_turns_(loop, [this] { serve_queues(); }),
      next_flush_(loop, [this] { flush(); }) {}

void Receiver::accept(Fd socket) {
  const uint64_t id = next_id_++;
  peers_.try_emplace(id, *this, id, std::move(socket));
  strangers_.insert(id);
  make_room();
}

/// The oldest stranger goes: a real peer says hello long before it is the oldest.
void Receiver::make_room() {
  if (peers_.size() > max_connections_) {
    refuse(
        *strangers_.begin(),
        fmt::format("refused a connection: the limit on open files allows {}", max_connections_));
  } else if (strangers_.size() > max_strangers) {
    refuse(*strangers_.begin(),
           fmt::format("refused a connection: over {} have not authenticated", max_strangers));
  }
}

pipeline::PeerStatus& Receiver::welcome(uint64_t id, const std::string& name) {
  strangers_.erase(id);
  return status_.peers[name];
}

void Receiver::refuse(uint64_t id, const std::string& message) {
  ++status_.refused;
  log_(message);
  remove(id);
}

void Receiver::remove(uint64_t id) {
  strangers_.erase(id);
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
  strangers_.clear();
}

const pipeline::ListenerStatus& Receiver::status() {
  std::erase_if(status_.peers, [now = steady_now()](const auto& entry) {
    return entry.second.connections == 0 && now - entry.second.last_contact > 24h;
  });
  return status_;
}

}  // namespace tessera::transport
