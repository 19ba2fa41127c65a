#include "transport/peer.hpp"

#include "core/base/units.hpp"
#include "transport/receiver.hpp"
#include "transport/tcp.hpp"

namespace tessera::transport {
namespace {

constexpr Nanos time_to_greet = 10s;

/// However long its timeout, a sender that hears nothing for 30 s reports itself stuck.
Nanos heartbeat(const Hello& hello) {
  return std::min<Nanos>(hello.timeout / 2, 20s);
}

}  // namespace

Peer::Peer(Receiver& receiver, uint64_t id, Fd socket)
    : receiver_(receiver),
      id_(id),
      address_(remote_address(socket.get())),
      connection_(receiver.loop_, std::move(socket), receiver.security_, Side::listener, *this),
      timer_(receiver.loop_, [this] { on_timer(); }) {
  timer_.set(time_to_greet);
}

Peer::~Peer() {
  if (status_ != nullptr) --status_->connections;
}

bool Peer::may_receive(const FrameHeader& header) {
  if (status_ == nullptr) {
    if (header.type == FrameType::hello) return true;
    throw FormatError("the peer does not speak Tessera's protocol");
  }
  if (header.type == FrameType::ack_request || header.type == FrameType::keep_alive) return true;
  if (!header.is_data()) throw FormatError("the peer sent a frame out of turn");
  waiting_ = !receiver_.admit(id_, header, std::exchange(has_turn_, false));
  return !waiting_;
}

void Peer::take_turn() {
  has_turn_ = true;
  connection_.resume();
}

void Peer::received(FrameType type, std::string_view payload) {
  if (type == FrameType::hello) {
    greet(parse_hello(payload));
  } else if (type == FrameType::keep_alive) {
    status_->clock_skew = parse_keep_alive(payload);
  } else if (type == FrameType::ack_request) {
    const bool listed = requested_.has_value();
    requested_ = newest_;
    if (!listed) receiver_.ack_when_synced(id_);
  } else {
    take_data(payload);
    // A node has just been awake, with warm caches, so an ack now costs it far less than one later.
    if (timer_.left() < heartbeat(hello_) * 3 / 16) acknowledge();
  }
  status_->last_contact = connection_.last_heard();
}

void Peer::greet(const Hello& hello) {
  hello_ = hello;
  status_ = &receiver_.welcome(id_, hello.name);
  status_->address = address_;
  status_->clock_skew = hello.wall_time - wall_now();
  ++status_->connections;
  connection_.send(FrameType::welcome, encode_welcome());
  // The hello's time was read before the handshake. The answer to an ack gives a truer skew.
  acknowledge();
}

void Peer::take_data(std::string_view payload) {
  pipeline::Pipeline& pipeline = receiver_.pipeline_;
  const auto now = pipeline::Moment::now();
  ByteReader input(payload);
  while (const codec::Entry entry = decoder_.next(input)) {
    if (entry.loss != nullptr) {
      pipeline.journal().append(*entry.loss);
    } else {
      // Twice the peer's period: if it is a relay, its nodes hold samples back too.
      const bool is_new = pipeline.take(*entry.sample, 2 * hello_.every, now, entry.coding);
      ++(is_new ? status_->samples : status_->repeats);
    }
  }
  receiver_.flush_soon();

  note_synced();
  newest_ = {newest_.frames + 1, pipeline.journal().end()};
  if (oldest_unsynced_.frames <= frames_synced_) oldest_unsynced_ = newest_;
}

/// Three marks stand in for a list of all frames: a busy peer always has some that are unsynced.
void Peer::note_synced() {
  const journal::Position synced = receiver_.pipeline_.journal().shelf().end();
  for (const Mark& mark : {oldest_unsynced_, requested_.value_or(newest_), newest_}) {
    if (mark.position <= synced) frames_synced_ = std::max(frames_synced_, mark.frames);
  }
}

bool Peer::acknowledge_if_synced() {
  const uint64_t before = frames_synced_;
  note_synced();
  const bool done = frames_synced_ >= requested_->frames;
  if (done || frames_synced_ > before) acknowledge();
  if (done) requested_.reset();
  return done;
}

void Peer::acknowledge() {
  if (status_ == nullptr) return;
  note_synced();
  connection_.send(FrameType::ack, encode(Ack{frames_synced_, wall_now()}));
  connection_.flush();
  timer_.set(heartbeat(hello_) * 9 / 8);  // late, so that data normally comes first
}

void Peer::on_timer() {
  if (status_ == nullptr)
    return closed("it said nothing in " + format_duration(time_to_greet), false);
  const Nanos silence = steady_now() - connection_.last_heard();
  if (!waiting_ && silence > 2 * hello_.timeout) {
    return closed("nothing has come for " + format_duration(silence), false);
  }
  acknowledge();
}

void Peer::closed(const std::string& cause, bool peer_at_fault) {
  if (peer_at_fault) {
    connection_.send(FrameType::refusal, std::string_view(cause).substr(0, max_control_frame_size));
    connection_.flush();
  }
  if (status_ == nullptr) {
    receiver_.refuse(id_, fmt::format("refused a connection from {}: {}", address_, cause));
  } else {
    // Nodes come and go all day. Their absence shows in the health sets.
    if (peer_at_fault) receiver_.log_(fmt::format("dropped peer {}: {}", hello_.name, cause));
    receiver_.remove(id_);
  }
}

}  // namespace tessera::transport
