#include "tests/e2e/site/network.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <list>
#include <vector>

namespace tessera::test {
namespace {

sockaddr_in parse_address(const std::string& address) {
  const size_t colon = address.find(':');
  sockaddr_in parsed{
      .sin_family = AF_INET,
      .sin_port = htons(static_cast<uint16_t>(std::stoi(address.substr(colon + 1))))};
  inet_pton(AF_INET, address.substr(0, colon).c_str(), &parsed.sin_addr);
  return parsed;
}

Fd bound_to(const std::string& address) {
  Fd bound(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in local = parse_address(address);
  if (bind(bound.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local) != 0) {
    throw_errno("cannot bind " + address);
  }
  return bound;
}

void set_timeout(const Fd& socket, int option, time_t seconds) {
  const timeval timeout{seconds, 0};
  setsockopt(socket.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
}

}  // namespace

std::string free_address() {
  static int count = 0;
  const std::string host =
      fmt::format("127.{}.{}.{}", 1 + getpid() / 256 % 254, getpid() % 256, 1 + count++ % 254);
  sockaddr_in local{};
  socklen_t size = sizeof local;
  getsockname(bound_to(host + ":0").get(), reinterpret_cast<sockaddr*>(&local), &size);
  return fmt::format("{}:{}", host, ntohs(local.sin_port));
}

Fd listen_at(const std::string& address) {
  Fd listener = bound_to(address);
  if (listen(listener.get(), 128) != 0) throw_errno("cannot listen on " + address);
  return listener;
}

Fd connect_to(const std::string& address) {
  Fd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  set_timeout(connection, SO_SNDTIMEO, 5);
  set_timeout(connection, SO_RCVTIMEO, 5);
  const sockaddr_in remote = parse_address(address);
  const int result =
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&remote), sizeof remote);
  return result == 0 ? std::move(connection) : Fd();
}

bool send_all(const Fd& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent <= 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

std::string read_to_end(const Fd& socket) {
  std::string all;
  char buffer[4096];
  ssize_t got = 0;
  while ((got = recv(socket.get(), buffer, sizeof buffer, 0)) > 0) all.append(buffer, got);
  if (got < 0 && errno == EAGAIN) fail("the connection is still open");
  return all;
}

std::string frame(transport::FrameType type, std::string_view payload) {
  std::string bytes;
  transport::put_frame(bytes, type, payload);
  return bytes;
}

Fd greet(const std::string& address, const std::string& name) {
  Fd connection = connect_to(address);
  const transport::Hello hello{name, wall_now(), 1s, 20s};
  if (!send_all(connection, frame(transport::FrameType::hello, encode(hello)))) {
    throw_errno("cannot greet " + address);
  }
  return connection;
}

Proxy::Proxy(std::string target) : target_(std::move(target)), listener_(listen_at(address_)) {
  thread_ = std::thread([this] { run(); });
}

Proxy::~Proxy() {
  stopping_ = true;
  thread_.join();
}

void Proxy::run() {
  std::list<std::pair<Fd, Fd>> links;
  while (!stopping_) {
    if (cut_.exchange(false)) links.clear();
    std::vector<pollfd> watched = {{listener_.get(), POLLIN, 0}};
    for (const auto& [near, far] : links) {
      if (stalled_) break;
      watched.insert(watched.end(), {{near.get(), POLLIN, 0}, {far.get(), POLLIN, 0}});
    }
    if (poll(watched.data(), watched.size(), 10) <= 0) continue;
    if (!stalled_) {
      links.remove_if([&](auto& link) {
        return !carry(link.first, link.second) || !carry(link.second, link.first);
      });
    }
    if (watched[0].revents == 0) continue;
    Fd near(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (Fd far = connect_to(target_)) links.emplace_back(std::move(near), std::move(far));
  }
}

bool Proxy::carry(const Fd& from, const Fd& to) {
  char buffer[1 << 16];
  const ssize_t got = recv(from.get(), buffer, sizeof buffer, MSG_DONTWAIT);
  if (got <= 0) return got < 0 && errno == EAGAIN;
  const std::string_view bytes(buffer, got);
  bytes_ += bytes.size();
  if (!watched_.empty() && bytes.find(watched_) != std::string_view::npos) saw_it_ = true;
  return send_all(to, bytes);
}

}  // namespace tessera::test
