#include "transport/native/partner.hpp"

#include <algorithm>

#include "core/base/units.hpp"

namespace tessera::transport {
namespace {

constexpr Nanos time_to_answer = 10s;
constexpr Nanos time_for_holes = 2s;

}  // namespace

Partner::Partner(EventLoop& loop, const TlsContext& tls_context, pipeline::Pipeline& pipeline,
                 HoleSearch& holes, size_t number)
    : loop_(loop),
      tls_context_(tls_context),
      pipeline_(pipeline),
      holes_(holes),
      number_(number),
      endpoint_(pipeline.config().partners.at(number)),
      ask_every_(std::min<Nanos>(pipeline.config().alerts.silent_after / 6, 10s)),
      timer_(loop, [this] { on_timer(); }) {
  timer_.set(0ns);
}

void Partner::tell_soon() {
  has_news_ = true;
  if (!dial_) timer_.set(0ns);
}

void Partner::forget(const std::vector<std::string>& nodes) {
  for (const std::string& name : nodes) to_forget_.emplace_back(name, 0ns);
  tell_soon();
}

void Partner::take_over(const Partner& former) {
  if (former.endpoint_ == endpoint_) to_forget_ = former.to_forget_;
}

void Partner::on_timer() {
  if (dial_) return closed("no answer in " + format_duration(time_to_answer), false);
  timer_.set(time_to_answer);
  welcomed_ = awaits_holdings_ = answered_ = false;
  dial_.emplace(loop_, endpoint_, [this](Fd socket, const std::string& cause) {
    if (!socket) return closed(cause, false);
    try {
      send_hello(std::move(socket));
    } catch (const std::runtime_error& error) {
      closed(error.what(), false);
    }
  });
}

void Partner::send_hello(Fd socket) {
  Owner& owner = *this;
  connection_.emplace(loop_, std::move(socket), tls_context_, Side::client, owner);
  connection_->send(FrameType::hello, encode(Hello{.name = pipeline_.config().producer,
                                                   .wall_time = wall_now(),
                                                   .timeout = time_to_answer,
                                                   .is_partner = true}));
  connection_->flush();
}

bool Partner::may_receive(const FrameHeader& header) {
  const FrameType expected = !welcomed_         ? FrameType::welcome
                             : awaits_holdings_ ? FrameType::holdings
                                                : FrameType::expectations;
  if (header.type != expected && header.type != FrameType::refusal) {
    throw FormatError("it sent a frame out of turn");
  }
  return true;
}

void Partner::received(FrameType type, std::string_view payload) {
  if (type == FrameType::refusal) fail<FormatError>("it refused: {}", payload);
  if (type == FrameType::welcome) {
    if (!parse_welcome(payload).knows_node_frames) throw FormatError("its release is too old");
    welcomed_ = true;
    is_telling_news_ = std::exchange(has_news_, false);
    // The alerts are sent on every connection, since the partner may have restarted.
    if (const pipeline::PartnerState* state = pipeline_.partner_state())
      connection_->send(FrameType::alerts, state->state_for_partners());
    // The nodes to forget follow the alerts, so that the partner does not announce again that their
    // alerts have ended.
    told_to_forget_ = to_forget_.size();
    if (told_to_forget_ > 0) connection_->send(FrameType::forget, encode(to_forget_));
    return ask_next();
  }
  if (type == FrameType::holdings) {
    holes_.take_answer(number_, parse_holdings(payload));
    return ask_next();
  }
  to_forget_.erase(to_forget_.begin(),
                   to_forget_.begin() + static_cast<ptrdiff_t>(told_to_forget_));
  const Nanos now = steady_now();
  for (const auto& [name, due_in] : parse_node_times(payload)) {
    pipeline_.latest().note_partner_expects(name, now + due_in, now);
  }
  answered_ = true;
  throw SocketClosed("it has answered");
}

/// The enquiry comes last, since its answer ends the connection. A long search for holes goes on in
/// the next one, so that it holds up no news of nodes and alerts.
void Partner::ask_next() {
  const auto question = holes_.question(number_, steady_now());
  awaits_holdings_ = !question.empty() && timer_.left() > time_to_answer - time_for_holes;
  if (awaits_holdings_) {
    connection_->send(FrameType::holes, encode_holes(question));
  } else {
    connection_->send(FrameType::enquiry, "");
  }
  connection_->flush();
}

void Partner::closed(const std::string& cause, bool /*peer_at_fault*/) {
  fault_ = answered_ ? "" : fmt::format("cannot ask the partner {}: {}", endpoint_.text(), cause);
  if (!answered_) log_(fault_);
  if (std::exchange(is_telling_news_, false) && !answered_) has_news_ = true;
  timer_.set(answered_ && (has_news_ || holes_.waits_for(number_)) ? 0ns : ask_every_);
  connection_.reset();
  dial_.reset();
}

}  // namespace tessera::transport
