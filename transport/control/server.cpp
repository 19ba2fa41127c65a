#include "transport/control/server.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "core/base/pack.hpp"
#include "core/base/random.hpp"

namespace tessera::transport {
namespace {

constexpr size_t max_clients = 64;

}  // namespace

ControlServer::Client::Client(ControlServer& server, uint64_t id, Fd socket)
    : channel(std::move(socket), control::max_question_size),
      watch(server.loop_, channel.fd(), [&server, id] { server.serve(id); }) {
  watch.when_readable();
}

ControlServer::ControlServer(EventLoop& loop, Fd listener, OnQuestion on_question)
    : loop_(loop),
      listener_(std::move(listener)),
      watch_(loop, listener_.get(), [this] { accept(); }),
      accept_again_(loop, [this] { accept(); }),
      on_question_(std::move(on_question)),
      next_id_(random_u64() / 2) {  // a reply meant for the last worker's client must match none
  keep_spare();
  watch_.when_readable();
}

void ControlServer::keep_spare() {
  if (!spare_) spare_.reset(open("/dev/null", O_RDONLY | O_CLOEXEC));
}

void ControlServer::accept() {
  if (!accepting_) return;
  keep_spare();
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && errno == EMFILE) {
    spare_.reset();
    socket.reset(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  }
  if (!socket && errno != EAGAIN) return accept_again_.set(100ms);
  if (socket) {
    if (clients_.size() == max_clients) clients_.erase(clients_.begin());
    const uint64_t id = next_id_++;
    clients_.try_emplace(id, *this, id, std::move(socket));
  }
  watch_.when_readable();
}

void ControlServer::serve(uint64_t id) try {
  Client& client = clients_.at(id);
  if (client.answered) {
    client.channel.flush();
    if (client.channel.has_unsent()) return client.watch.when_writable();
    clients_.erase(id);
    keep_spare();
  } else if (const auto message = client.channel.receive()) {
    if (ByteReader(message->bytes).word<uint32_t>() != control::version) {
      return answer(id, {1, "the running daemon is of another release; restart it"});
    }
    on_question_(id, unpack<control::Question>(message->bytes));
  } else if (client.channel.closed()) {
    clients_.erase(id);
  } else {
    client.watch.when_readable();
  }
} catch (const FormatError&) {
  clients_.erase(id);
}

void ControlServer::answer(uint64_t client, const control::Answer& answer) {
  const auto found = clients_.find(client);
  if (found == clients_.end()) return;
  found->second.answered = true;
  found->second.channel.send(pack(answer));
  serve(client);
}

}  // namespace tessera::transport
