#include "transport/ldms/source.hpp"

#include "core/base/random.hpp"
#include "core/base/text.hpp"

namespace tessera::ldms {
namespace {

constexpr Nanos time_to_dial = 10s;
constexpr Nanos longest_silence = 20s;
constexpr size_t max_sets = 1'000'000;
// The window of unanswered requests.
constexpr size_t max_requests = 256;
constexpr size_t max_bytes_asked = 4 << 20;

constexpr uint64_t directory_id = UINT64_MAX;

}  // namespace

Source::Source(Common& common, const Pull& pull, Endpoint endpoint, std::string name)
    : common_(common),
      pull_(pull),
      endpoint_(std::move(endpoint)),
      status_{std::move(name)},
      redials_(std::min<Nanos>(250ms, pull.reconnect), pull.reconnect),
      timer_(common.loop, [this] { on_timer(); }),
      retry_(common.loop, [this] {
        for (const uint64_t id : std::exchange(talk_.to_retry, {})) enqueue(id);
        send_requests();
      }) {
  timer_.set(0ns);
}

pipeline::SourceStatus Source::status() const {
  pipeline::SourceStatus status = status_;
  for (const auto& [id, remote] : talk_.remotes) {
    if (remote.set) ++status.sets;
    if (status.fault.empty()) status.fault = remote.fault;
  }
  if (status.fault.empty() && talk_.held_back)
    status.fault = "the journal has no room, so rounds are skipped";
  if (status.fault.empty() && talk_.listed && !talk_.has_sets && pull_.auth.method == "munge" &&
      geteuid() != 0) {
    status.fault =
        fmt::format("it shows no sets to uid {} and gid {}; do its samplers have gid= or perm=?",
                    geteuid(), getegid());
  }
  return status;
}

void Source::on_timer() {
  if (status_.connected) return start_round();
  if (dial_) return closed("it did not answer in 10s");
  dial();
}

void Source::dial() {
  timer_.set(time_to_dial);
  dial_.emplace(common_.loop, endpoint_, [this](Fd socket, const std::string& cause) {
    if (!socket) return closed(cause);
    timer_.cancel();
    dial_.reset();
    try {
      Session::Owner& owner = *this;
      session_.emplace(common_.loop, std::move(socket), transport::Side::dialler, pull_.auth,
                       owner);
    } catch (const std::runtime_error& error) {
      closed(error.what());
    }
  });
}

void Source::authenticated(Identity /*peer*/) {
  status_.connected = true;
  status_.fault.clear();
  talk_.last_heard = steady_now();
  std::string with_changes;
  put_big<uint32_t>(with_changes, 1);
  session_->send({directory_id, Command::directory, 0, with_changes});
  start_round();
}

void Source::closed(const std::string& cause) {
  if (cause != status_.fault)
    common_.log(fmt::format("cannot pull from {}: {}", status_.name, cause));
  status_.connected = false;
  status_.fault = cause;
  talk_ = {};
  retry_.cancel();
  const Nanos delay = redials_.next();
  timer_.set(delay / 2 + Nanos(random_u64() % (delay / 2).count()));
  dial_.reset();
  session_.reset();
}

void Source::start_round() {
  const bool waiting = !talk_.listed || talk_.lookups > 0 || !talk_.reads.empty();
  if (!waiting) talk_.last_heard = steady_now();
  if (steady_now() - talk_.last_heard > longest_silence)
    return closed("it has not answered for 20s");
  timer_.set(pull_.interval - (wall_now() - pull_.offset) % pull_.interval);
  // Nothing is queued at the source for us, so a round that the journal has no room for is lost.
  talk_.held_back = !common_.may_read();
  for (auto& [id, remote] : talk_.remotes) {
    remote.retried = false;
    if (talk_.held_back || remote.busy) {
      ++status_.skipped;
    } else {
      remote.busy = true;
      talk_.queue.push_back(id);
    }
  }
  send_requests();
}

void Source::enqueue(uint64_t id) {
  const auto remote = talk_.remotes.find(id);
  if (remote != talk_.remotes.end() && !std::exchange(remote->second.busy, true))
    talk_.queue.push_back(id);
}

void Source::send_requests() {
  while (!talk_.queue.empty() && talk_.lookups + talk_.reads.size() < max_requests &&
         talk_.bytes_asked < max_bytes_asked) {
    const uint64_t id = talk_.queue.front();
    talk_.queue.pop_front();
    const auto found = talk_.remotes.find(id);
    if (found == talk_.remotes.end()) continue;
    if (const std::optional<PulledSet>& set = found->second.set) {
      put_read_request(session_->stream().output(), set->data_request());
      put_read_request(session_->stream().output(), set->check_request());
      talk_.reads.push_back({id, set->data_request().size});
      talk_.bytes_asked += talk_.reads.back().size;
    } else {
      std::string body;
      put_big<uint32_t>(body, 0);
      put_text(body, found->second.instance);
      session_->send({id, Command::lookup, 0, body});
      ++talk_.lookups;
    }
  }
}

void Source::received(const Frame& frame) {
  talk_.last_heard = steady_now();
  if (frame.type == FrameType::read_response) {
    take_response(parse_read_response(frame));
  } else if (frame.type == FrameType::rendezvous) {
    const Offer offer = parse_offer(frame);
    end_lookup(offer.lookup_id, offer);
  } else if (frame.type == FrameType::send) {
    take_message(parse_message(frame));
  } else {
    throw FormatError("it sent a frame out of turn");
  }
  send_requests();
}

void Source::take_message(const Message& message) {
  if (message.command == Command::directory_reply || message.command == Command::directory_change) {
    if (message.status != 0)
      fail("it refused its directory: {}", strerror(static_cast<int>(message.status)));
    talk_.listed = true;
    take_directory(parse_directory(message.body));
  } else if (message.command == Command::lookup_reply) {
    end_lookup(message.id, std::nullopt);
  } else if (message.command == Command::set_deleted) {
    ByteReader body(message.body);
    forget(std::string(take_text(body)));
    // 4.5 reads a time from the answer, and 4.4 ignores it.
    session_->send({message.id, Command::set_deleted_reply, 0, std::string(16, '\0')});
  }
}

void Source::take_directory(const DirectoryPart& part) {
  talk_.has_sets = talk_.has_sets || !part.entries.empty();
  const bool wants_all = pull_.instances.empty() && pull_.schemas.empty();
  for (const auto& [instance, schema, interval] : part.entries) {
    if (part.kind == DirectoryKind::removed) {
      forget(instance);
    } else if (const auto known = talk_.ids.find(instance); known != talk_.ids.end()) {
      talk_.remotes.at(known->second).interval = interval;
    } else if (part.kind != DirectoryKind::changed &&
               (wants_all || matches_any(pull_.instances, instance) ||
                matches_any(pull_.schemas, schema))) {
      if (talk_.ids.size() == max_sets) fail("it has over {} sets", max_sets);
      const uint64_t id = talk_.ids[instance] = ++talk_.last_id;
      talk_.remotes.emplace(id, Remote{instance, interval});
      enqueue(id);
    }
  }
}

void Source::forget(const std::string& instance) {
  if (const auto entry = talk_.ids.extract(instance)) talk_.remotes.erase(entry.mapped());
}

void Source::end_lookup(uint64_t id, const std::optional<Offer>& offer) {
  if (talk_.lookups == 0) throw FormatError("it answered a lookup that was not made");
  --talk_.lookups;
  const auto found = talk_.remotes.find(id);
  if (found == talk_.remotes.end()) return;
  Remote& remote = found->second;
  if (remote.set) throw FormatError("it answered a lookup twice");
  remote.busy = false;
  try {
    if (!offer) throw FormatError("it is listed, but cannot be looked up");
    remote.set.emplace(common_.intake, *offer, endpoint_.host, pull_.interval);
    if (common_.may_read()) enqueue(id);
  } catch (const FormatError& cause) {
    blame(remote, cause.what());
  }
}

void Source::take_response(const ReadResponse& response) {
  if (talk_.reads.empty()) throw FormatError("it answered a read that was not made");
  const bool good = response.status == ReadStatus::good;
  talk_.awaits_check = !talk_.awaits_check;
  if (talk_.awaits_check) {
    if (good) talk_.data = response.data;
    return;
  }
  const auto [id, size] = talk_.reads.front();
  talk_.reads.pop_front();
  talk_.bytes_asked -= size;
  const std::optional<std::string> data = std::exchange(talk_.data, std::nullopt);
  const auto found = talk_.remotes.find(id);
  if (found == talk_.remotes.end()) return;
  Remote& remote = found->second;
  remote.busy = false;
  if (data && good && remote.set) return take_read(id, remote, *data, response.data);
  remote.set.reset();  // it is being deleted, or will be looked up again
}

void Source::take_read(uint64_t id, Remote& remote, std::string_view data,
                       std::string_view check) try {
  remote.set->interval = remote.interval;
  const PulledSet::Outcome outcome = remote.set->take(data, check);
  redials_.reset();
  status_.samples += outcome.taken;
  if (outcome.taken > 0) remote.fault.clear();
  if (outcome.half_written) ++status_.skipped;
  if (outcome.read_again && !std::exchange(remote.retried, true)) {
    talk_.to_retry.push_back(id);
    retry_.set_at_latest(std::min<Nanos>(pull_.interval / 4, 100ms));
  }
} catch (const FormatError& cause) {
  blame(remote, cause.what());
}

void Source::blame(Remote& remote, std::string_view cause) {
  const std::string fault = fmt::format("set {}: {}", remote.instance, cause);
  if (std::exchange(remote.fault, fault) != fault) common_.log(status_.name + ": " + fault);
}

}  // namespace tessera::ldms
