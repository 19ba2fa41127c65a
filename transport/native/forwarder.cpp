#include "transport/native/forwarder.hpp"

#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::transport {
namespace {

using journal::Cursor;

/// At most this many bytes are unacknowledged, which bounds the backlog that live data must wait
/// behind in socket buffers.
constexpr size_t window = 512 << 10;
/// A round of live data goes in one frame. A backlog goes in small ones, to share fairly.
constexpr size_t live_frame_size = 64 << 10;
constexpr size_t backlog_frame_size = 16 << 10;
/// This much is sent without waiting for the period's end.
constexpr size_t early_send_bytes = 128 << 10;
constexpr Nanos connect_timeout = 10s;
/// Live data waits meanwhile, so the first choice gets little time to show that it is back.
constexpr Nanos fail_back_connect_timeout = 1s;
/// A daemon on its second choice tries the first again after about this many timeouts.
constexpr int fail_back_timeouts = 15;

}  // namespace

Forwarder::Forwarder(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline)
    : loop_(loop),
      tls_context_(tls_context),
      name_(pipeline.config().producer),
      config_(pipeline.config().forward),
      admission_(pipeline.admission()),
      latest_(pipeline.latest()),
      is_relay_(pipeline.config().collects),
      journal_(pipeline.journal()),
      cursor_(journal_.cursor(journal::forward_sink)),
      reader_(journal_.segments(), cursor_),
      // The high half is used, because the low bits of this hash follow the name's last digit.
      first_choice_(
          config_.spread ? (stable_hash(name_) * 0x9e3779b97f4a7c15 >> 32) % config_.to.size() : 0),
      deadline_(loop, [this] { on_deadline(); }),
      next_send_(loop, [this] { send(); }),
      random_(static_cast<uint32_t>(random_u64())),
      logs_(config_.to.size()) {
  cursor_.update([](Cursor::State& state) { state.comfortable_lag = window / 2; });
  dial(connect_timeout);
}

void Forwarder::on_deadline() {
  if (!session_)
    return dial(std::exchange(failing_back_, false) ? fail_back_connect_timeout : connect_timeout);
  closed("no answer in " + format_duration(timeout_), false);
}

void Forwarder::dial(Nanos timeout) {
  deadline_.set(timeout_ = std::min(config_.timeout, timeout));
  session_ = std::make_unique<Session>();
  session_->dial.emplace(loop_, target(), [this](Fd socket, const std::string& cause) {
    if (!socket) return closed(cause, false);
    try {
      send_hello(std::move(socket));
    } catch (const std::runtime_error& error) {
      closed(error.what(), false);
    }
  });
}

void Forwarder::send_hello(Fd socket) {
  Owner& owner = *this;
  FramedConnection& connection =
      session_->connection.emplace(loop_, std::move(socket), tls_context_, Side::client, owner);
  connection.send(FrameType::hello,
                  encode(Hello{name_, wall_now(), config_.every, config_.timeout}));
  connection.flush();
}

bool Forwarder::may_receive(const FrameHeader& header) {
  const FrameType expected = session_->welcomed ? FrameType::ack : FrameType::welcome;
  if (header.type != expected && header.type != FrameType::refusal) {
    throw FormatError("it sent a frame out of turn");
  }
  return true;
}

void Forwarder::received(FrameType type, std::string_view payload) {
  if (type == FrameType::refusal) fail<FormatError>("it refused: {}", payload);
  deadline_.set(timeout_ = config_.timeout);
  if (type == FrameType::ack) return acknowledged(parse_ack(payload));
  session_->knows_node_frames = parse_welcome(payload).knows_node_frames;
  welcomed();
}

void Forwarder::welcomed() {
  session_->welcomed = true;
  refused_by_.reset();
  if (choice_ != 0) {
    const Nanos half = config_.timeout * fail_back_timeouts / 2;
    session_->fail_back_at = steady_now() + half + jitter(2 * half);
  }
  logs_[choice_]("forwarding to " + target().text());
  cursor_.update([&](Cursor::State& state) {
    state.fault.clear();
    state.detail = "to " + target().text();
    reader_.seek(state.kept);
  });
  send();
}

void Forwarder::acknowledged(const Ack& ack) {
  Session& session = *session_;
  const uint64_t count = ack.frames - session.frames_acked;
  if (count > session.in_flight.size()) throw FormatError("it acknowledged what was never sent");
  const auto end = session.in_flight.begin() + static_cast<ptrdiff_t>(count);
  cursor_.update([&](Cursor::State& state) {
    for (auto frame = session.in_flight.begin(); frame != end; ++frame) {
      state.kept = std::max(state.kept, frame->end);
      state.delivered += frame->samples;
      session.bytes_in_flight -= frame->bytes;
    }
  });
  session.in_flight.erase(session.in_flight.begin(), end);
  session.frames_acked = ack.frames;
  if (count > 0) redials_.reset();
  reader_.report();

  // Leaving with nothing in flight keeps the two targets from both holding a sample.
  if (steady_now() >= session.fail_back_at && !finishing_ && session.in_flight.empty()) {
    failing_back_ = true;
    throw SocketClosed("going back to the first choice");
  }
  if (session.behind) send();
  // The keep-alive is written with the next data, or at once if there was none since the last ack.
  session.connection->send(FrameType::keep_alive, encode_keep_alive(wall_now() - ack.wall_time));
  if (!std::exchange(session.sent_since_ack, false)) session.connection->flush();
}

void Forwarder::closed(const std::string& cause, bool peer_at_fault) {
  const bool was_welcomed = session_->welcomed;
  if (!failing_back_) {
    std::string fault = fmt::format("cannot forward to {}: {}", target().text(), cause);
    if (session_->connection && !was_welcomed && tls_context_.tls() == nullptr) {
      fault += " (does it want a site key?)";
    }
    logs_[choice_](fault);
    // A refusal, as of a revoked key, says more than that another target is down.
    if (peer_at_fault || refused_by_.value_or(choice_) == choice_) {
      refused_by_ = peer_at_fault ? std::optional(choice_) : std::nullopt;
      cursor_.update([&](Cursor::State& state) { state.fault = std::move(fault); });
    }
  }
  session_.reset();
  next_send_.cancel();
  reader_.seek({});  // lets go of the segment

  choice_ = failing_back_ ? 0 : (choice_ + 1) % config_.to.size();
  // Thousands of nodes lose a collector in the same instant, and must not all come back in one.
  Nanos wait = was_welcomed && !failing_back_ ? jitter(250ms) : 0ns;
  if (choice_ == 0 && !failing_back_) {
    const Nanos longest = redials_.next();
    wait = longest / 4 + jitter(longest * 3 / 4);
  }
  deadline_.set(wait);
}

void Forwarder::journal_grew(bool expects_more) {
  if (!session_ || !session_->welcomed) return;
  const journal::Distance unsent = journal_.segments().after(reader_.position());
  if (unsent.entries == 0) {
    session_->last_caught_up = steady_now();
    return;
  }
  const Nanos now = wall_now();
  if (now / config_.every != first_growth_ / config_.every) {
    first_growth_ = now;
    session_->owes_send = true;
  }
  if (finishing_ || (session_->owes_send && !expects_more) || unsent.bytes >= early_send_bytes) {
    session_->owes_send = false;
    return send();
  }
  // If this timer fires, the late host's samples still go as soon as they come.
  if (session_->owes_send)
    return next_send_.set_at_latest(std::min<Nanos>(config_.every, 1s) * 9 / 10);
  // The timer is a little late, so that these samples normally go in one write with the next
  // period's first.
  next_send_.set_at_latest(first_growth_ + config_.every + config_.every / 10 - now);
}

void Forwarder::send() try {
  Session& session = *session_;
  next_send_.cancel();
  const Nanos now = steady_now();
  if ((retiring_ || now >= session.fail_back_at) && !finishing_) {
    if (!std::exchange(session.leaving, true)) session.connection->send(FrameType::ack_request);
    return session.connection->flush();
  }
  // A relay sends much at a time. That still counts as live, unless it is late or includes a peer's
  // backlog.
  const bool backlog = !session.last_caught_up || admission_.passing_backlog() ||
                       (session.behind && now - *session.last_caught_up > config_.every + 2s);
  if (is_relay_ && session.knows_node_frames) describe_nodes();
  const size_t frames_before = session.in_flight.size();
  bool at_end = false;
  while (!at_end && session.bytes_in_flight < window) at_end = send_frame(backlog);
  session.behind = !at_end;
  if (at_end) session.last_caught_up = now;
  reader_.report();
  if (session.in_flight.size() == frames_before) return;

  // Each ack wakes this node, so one is asked for only when it frees what is needed.
  // A relay also learns from acks whether it lags, and must slow a node.
  if (session.behind || finishing_ ||
      (is_relay_ && session.values_unrequested >= pipeline::FairShare::least_allowed_lag / 4) ||
      session.bytes_unrequested >= std::min<uint64_t>(window / 4, journal_.max_size() / 16)) {
    session.connection->send(FrameType::ack_request);
    session.bytes_unrequested = session.values_unrequested = 0;
  }
  session.sent_since_ack = true;
  session.connection->flush();
} catch (const std::system_error& cause) {
  logs_[choice_](cause.what());
  next_send_.set(1s);
}

/// The next tier cannot see how often the nodes behind this relay send, and would think them stale.
/// Nor can it tell a wrong clock from a backlog, while this relay passes one on.
void Forwarder::describe_nodes() {
  Session& session = *session_;
  if (std::exchange(session.sent_routes_version, latest_.routes_version()) ==
      latest_.routes_version()) {
    return;
  }
  NodeTimes delays;
  NodeTimes clocks;
  latest_.for_each_node([&](const std::string& name, const pipeline::Node& node) {
    Described& known = session.described[name];
    if (std::exchange(known.delay, node.delay) != node.delay) delays.emplace_back(name, node.delay);
    if (std::exchange(known.clock_offset, node.clock.offset()) != node.clock.offset())
      clocks.emplace_back(name, node.clock.offset());
  });
  if (!delays.empty()) session.connection->send(FrameType::delays, encode(delays));
  if (!clocks.empty()) session.connection->send(FrameType::clocks, encode(clocks));
}

bool Forwarder::send_frame(bool backlog) {
  Session& session = *session_;
  const size_t full = backlog ? backlog_frame_size : live_frame_size;
  payload_.clear();
  uint64_t samples = 0;
  // What is encoded must be sent, even if the next read fails.
  const auto queue = [&] {
    session.behind =
        journal_.segments().after(reader_.position()).entries > 0 && payload_.size() >= full;
    if (payload_.empty()) return;
    const bool is_backlog = (backlog && session.behind) || admission_.passing_backlog();
    session.connection->send(is_backlog ? FrameType::backlog : FrameType::data, payload_);
    session.in_flight.push_back({reader_.position(), samples, payload_.size()});
    session.bytes_in_flight += payload_.size();
    session.bytes_unrequested += payload_.size();
  };
  try {
    for (codec::Entry entry; payload_.size() < full && (entry = reader_.next());) {
      if (entry.loss != nullptr) {
        session.encoder.add(*entry.loss, payload_);
      } else {
        session.encoder.add(*entry.sample, payload_, entry.encoded);
        session.values_unrequested += journal::weight_of(*entry.sample->set);
        ++samples;
      }
    }
  } catch (const std::system_error&) {
    queue();
    throw;
  }
  queue();
  return !session.behind;
}

void Forwarder::finish() {
  finishing_ = true;
  if (!session_) {
    choice_ = 0;
    dial(connect_timeout);
  } else if (session_->welcomed) {
    send();
    session_->connection->send(FrameType::ack_request);
    session_->connection->flush();
  }
}

void Forwarder::retire() {
  retiring_ = true;
  if (has_unacknowledged()) send();
}

bool Forwarder::finished() const {
  const bool every_target_failed = !session_ && choice_ == 0;
  return every_target_failed || journal_.segments().after(cursor_.state().kept).entries == 0;
}

Nanos Forwarder::jitter(Nanos most) {
  return Nanos(std::uniform_int_distribution<int64_t>(0, most.count())(random_));
}

}  // namespace tessera::transport
