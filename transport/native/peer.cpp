#include "transport/native/peer.hpp"

#include <algorithm>

#include "core/base/units.hpp"
#include "transport/tcp.hpp"

namespace tessera::transport {
namespace {

/// What a peer sent while it was made to wait is old, though it does not mark that as backlog.
constexpr Nanos time_to_catch_up = 10s;
constexpr Nanos hello_timeout = 10s;

/// However long its timeout, a sender that hears nothing for 30 s reports itself stuck.
Nanos heartbeat(const Hello& hello) {
  return std::min<Nanos>(hello.timeout / 2, 20s);
}

}  // namespace

Peer::Peer(EventLoop& loop, Fd socket, const TlsContext& tls_context, pipeline::Pipeline& pipeline,
           Owner& owner, uint64_t id)
    : owner_(owner),
      pipeline_(pipeline),
      id_(id),
      address_(remote_address(socket.get())),
      connection_(loop, std::move(socket), tls_context, Side::server, *this),
      timer_(loop, [this] { on_timer(); }) {
  timer_.set(hello_timeout);
}

Peer::~Peer() {
  if (status_ != nullptr) --status_->connections;
}

bool Peer::may_receive(const FrameHeader& header) {
  if (!has_sent_hello_) {
    if (header.type == FrameType::hello) return true;
    throw FormatError("the peer does not speak Tessera's protocol");
  }
  if (hello_.is_partner && (header.type == FrameType::enquiry || header.type == FrameType::alerts ||
                            header.type == FrameType::forget || header.type == FrameType::holes)) {
    return true;
  }
  const bool is_control = header.type == FrameType::ack_request ||
                          header.type == FrameType::keep_alive ||
                          header.type == FrameType::delays || header.type == FrameType::clocks;
  if (hello_.is_partner || (!is_control && !header.is_data()))
    throw FormatError("the peer sent a frame out of turn");
  if (slowed_node_) return false;
  if (is_control) return true;
  waiting_ = !owner_.admit(id_, header, std::exchange(has_turn_, false));
  return !waiting_;
}

void Peer::review() {
  if (!has_sent_hello_) return;
  const std::string objection = owner_.policy().objection(hello_.name, connection_.key());
  if (!objection.empty()) closed(objection, true);
}

void Peer::take_turn() {
  has_turn_ = true;
  held_until_ = steady_now() + time_to_catch_up;
  connection_.resume();
}

void Peer::received(FrameType type, std::string_view payload) {
  if (type == FrameType::hello) return take_hello(parse_hello(payload));
  if (type == FrameType::enquiry) return answer_enquiry();
  if (type == FrameType::holes) {
    connection_.send(FrameType::holdings, answer_holes(payload, pipeline_.journal().ledger()));
    return connection_.flush();
  }
  if (type == FrameType::forget) return forget_nodes(parse_node_times(payload));
  if (type == FrameType::alerts) {
    if (pipeline::PartnerState* state = pipeline_.partner_state())
      state->take_partner_state(hello_.name, payload);
    return;
  }
  if (type == FrameType::keep_alive) {
    status_->clock_skew = parse_keep_alive(payload);
  } else if (type == FrameType::delays) {
    note_delays(parse_node_times(payload));
  } else if (type == FrameType::clocks) {
    note_clocks(parse_node_times(payload));
  } else if (type == FrameType::ack_request) {
    const bool listed = requested_.has_value();
    requested_ = newest_;
    if (!listed) owner_.ack_when_synced(id_);
  } else {
    begin_frame(type, payload);
  }
  status_->last_contact = connection_.last_heard();
}

void Peer::take_hello(const Hello& hello) {
  if (std::string objection = owner_.policy().objection(hello.name, connection_.key());
      !objection.empty())
    throw FormatError(objection);
  if (hello.is_partner && connection_.key().node) throw FormatError("a partner needs the site key");
  hello_ = hello;
  has_sent_hello_ = true;
  connection_.send(FrameType::welcome, encode(Welcome()));
  if (hello.is_partner) return connection_.flush();
  status_ = &owner_.welcome(id_, hello.name);
  status_->address = address_;
  clock_offsets_[hello.name] = status_->clock_skew = hello.wall_time - wall_now();
  ++status_->connections;
  // The hello's time was read before the handshake. The answer to an ack gives a truer skew.
  acknowledge();
}

void Peer::note_delays(const NodeTimes& nodes) {
  for (const auto& [name, delay] : nodes) delays_[name] = std::clamp<Nanos>(delay, 0ns, 24h);
  if (delays_.size() > codec::peer_limits.sets) throw FormatError("it has too many nodes");
  last_delay_ = {};
}

void Peer::note_clocks(const NodeTimes& nodes) {
  constexpr Nanos century = 36'525 * 24h;
  const Nanos skew = std::clamp(status_->clock_skew, -century, century);
  for (const auto& [name, offset] : nodes)
    clock_offsets_[name] = std::clamp(offset + skew, -century, century);
  if (clock_offsets_.size() > codec::peer_limits.sets) throw FormatError("it has too many nodes");
}

/// The answer lists only nodes that this daemon has heard from itself. Otherwise two partners could
/// keep telling each other that a dead node is alive.
void Peer::answer_enquiry() {
  NodeTimes expected;
  const Nanos now = steady_now();
  pipeline_.latest().for_each_node([&](const std::string& name, const pipeline::Node& node) {
    if (!node.is_local && node.heard_since_start &&
        node.state(now) == pipeline::Node::State::reporting)
      expected.emplace_back(name, node.due - now);
  });
  connection_.send(FrameType::expectations, encode(expected));
  connection_.flush();
}

void Peer::forget_nodes(const NodeTimes& nodes) {
  const std::map<std::string, Nanos> named(nodes.begin(), nodes.end());
  const Nanos now = steady_now();
  const auto is_gone = [&](const std::string& name, const pipeline::Node& node) {
    return named.contains(name) && (node.has_moved || node.is_overdue(now));
  };
  if (pipeline_.forget_nodes(is_gone).empty()) return;
  if (pipeline::KnownNodes* known = pipeline_.known_nodes())
    known->save_or_log(pipeline::Moment::now());
}

pipeline::Arrival Peer::arrival_of(const std::string& producer, Nanos now) {
  const bool is_own = producer == hello_.name;
  if (producer != last_delay_.first) {
    const auto reported = delays_.find(producer);
    // A relay of the first release sends no delays, so its nodes are taken to send as often as it
    // does.
    last_delay_ = {producer, reported != delays_.end() ? reported->second
                             : is_own                  ? 0ns
                                                       : hello_.every};
  }
  pipeline::Arrival arrival{.delay = hello_.every + last_delay_.second,
                            .backlog = in_backlog_frame_ || now < held_until_};
  if (clock_offsets_.empty()) return arrival;
  if (const auto measured = clock_offsets_.extract(producer))
    arrival.clock_offset = measured.mapped();
  return arrival;
}

void Peer::begin_frame(FrameType type, std::string_view payload) {
  in_backlog_frame_ = type == FrameType::backlog;
  ByteReader input(payload);
  if (take_data(input)) return end_frame();
  unread_frame_ = input.rest();
  unread_ = ByteReader(unread_frame_);
  owner_.slow_down(id_);
}

bool Peer::take_data(ByteReader& input) {
  const auto now = pipeline::Moment::now();
  owner_.flush_soon();
  while (const codec::Entry entry = decoder_.next(input)) {
    if (!may_publish(entry.loss != nullptr ? *entry.loss->set : *entry.sample->set)) continue;
    if (entry.loss != nullptr) {
      pipeline_.journal().append(*entry.loss);
      continue;
    }
    const std::string& producer = entry.sample->set->producer.name;
    pipeline::Node* node =
        pipeline_.take(*entry.sample, arrival_of(producer, now.steady), now, entry.encoded);
    ++(node != nullptr ? status_->samples : status_->repeats);
    if (node != nullptr && pipeline_.fair_share().must_wait(*node, now.steady)) {
      slowed_node_ = producer;
      held_until_ = now.steady + time_to_catch_up;
      return false;
    }
  }
  return true;
}

/// A refused sample does not end the connection. If it did, a node that was renamed could never get
/// past the samples that it took under its old name.
bool Peer::may_publish(const SetInfo& set) {
  if (!connection_.key().node || set.producer.name == hello_.name) return true;
  if (status_->refused++ == 0) {
    owner_.warn(fmt::format("peer {} has its own key, so its samples of {} are refused",
                            hello_.name, set.producer.name));
  }
  return false;
}

bool Peer::resume_if_allowed() try {
  pipeline::Node* node = pipeline_.latest().find_node(*slowed_node_);
  if (!pipeline_.admission().admits_live() ||
      (node != nullptr && pipeline_.fair_share().must_wait(*node, steady_now())) ||
      !take_data(unread_)) {
    return false;
  }
  slowed_node_.reset();
  std::string().swap(unread_frame_);
  end_frame();
  connection_.resume();
  return true;
} catch (const FormatError& cause) {
  closed(cause.what(), true);
  return true;
}

void Peer::end_frame() {
  note_synced();
  newest_ = {newest_.frames + 1, pipeline_.journal().end()};
  if (oldest_unsynced_.frames <= frames_synced_) oldest_unsynced_ = newest_;
  // A node has just been awake, with warm caches, so an ack now costs it far less than one later.
  if (timer_.left() < heartbeat(hello_) * 3 / 16) acknowledge();
}

/// Counts the synced frames from three marks, to spare a list of all frames. The newest mark alone
/// would not do, since a busy peer always has some frames that are unsynced.
void Peer::note_synced() {
  const journal::Position synced = pipeline_.journal().segments().end();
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
    return closed("it said nothing in " + format_duration(hello_timeout), false);
  const Nanos silence = steady_now() - connection_.last_heard();
  if (!waiting_ && !slowed_node_ && silence > 2 * hello_.timeout) {
    return closed("nothing has come for " + format_duration(silence), false);
  }
  acknowledge();
}

void Peer::closed(const std::string& cause, bool peer_at_fault) {
  if (peer_at_fault) {
    connection_.send(FrameType::refusal, std::string_view(cause).substr(0, max_control_frame_size));
    connection_.flush();
  }
  if (!has_sent_hello_) {
    owner_.refuse(id_, fmt::format("refused a connection from {}: {}", address_, cause));
  } else if (peer_at_fault) {
    owner_.drop(id_, fmt::format("dropped peer {}: {}", hello_.name, cause));
  } else {
    // Nodes come and go all day, so this is not logged. Their absence shows in the health sets.
    owner_.remove(id_);
  }
}

}  // namespace tessera::transport
