#include "core/supervisor/sockets.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/files.hpp"

namespace tessera {
namespace {

constexpr const char* control_name = "/control.sock";
constexpr int most_waiting = 65'535;  // the kernel lowers it to net.core.somaxconn

/// Returns no socket, with errno set, on failure.
Fd listen_at(const addrinfo& address, bool only_ipv6) {
  Fd listener(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener) return {};
  const int on = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (only_ipv6 && address.ai_family == AF_INET6) {
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  }
  // The worker of a daemon that was just killed may hold the port a moment longer.
  const Nanos deadline = steady_now() + 2s;
  while (bind(listener.get(), address.ai_addr, address.ai_addrlen) != 0) {
    if (errno != EADDRINUSE || steady_now() > deadline) return {};
    std::this_thread::sleep_for(20ms);
  }
  return listen(listener.get(), most_waiting) == 0 ? std::move(listener) : Fd();
}

/// Calls use(address, size) with the control socket's address, and returns what that does. The
/// address goes through a descriptor, because it holds only 107 bytes of path.
template <class Use>
int with_control_address(const std::string& state_dir, Use use) {
  const Fd directory(open(state_dir.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return -1;
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}{}", directory.get(), control_name)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  return use(reinterpret_cast<const sockaddr*>(&address), socklen_t{sizeof address});
}

}  // namespace

std::vector<BoundPort> listen_on(const std::vector<Port>& ports) {
  std::vector<BoundPort> listeners;
  for (const auto& [service, endpoint] : ports) {
    const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    const std::string port = std::to_string(endpoint.port);
    if (const int error = getaddrinfo(endpoint.host.c_str(), port.c_str(), &hints, &first)) {
      fail("cannot listen on {}: {}", endpoint.text(), gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
    const auto on_same_port = [number = endpoint.port](const Port& one) {
      return one.endpoint.port == number;
    };
    const bool shares_port = std::count_if(ports.begin(), ports.end(), on_same_port) > 1;
    const size_t before = listeners.size();
    std::vector<std::string_view> tried;
    for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
      const std::string_view bytes(reinterpret_cast<char*>(address->ai_addr), address->ai_addrlen);
      if (std::find(tried.begin(), tried.end(), bytes) != tried.end()) continue;
      tried.push_back(bytes);
      // A name such as localhost may have an address of a family that this machine lacks.
      if (Fd listener = listen_at(*address, shares_port)) {
        listeners.push_back({{service, endpoint}, std::move(listener)});
      } else if (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {
        throw_errno("cannot listen on " + endpoint.text());
      }
    }
    if (listeners.size() == before) throw_errno("cannot listen on " + endpoint.text());
  }
  return listeners;
}

std::string control_socket_path(const std::string& state_dir) {
  return state_dir + control_name;
}

Fd listen_for_control(const std::string& state_dir) {
  remove_control_socket(state_dir);
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const mode_t mask = umask(0177);
  const int result = with_control_address(
      state_dir, [&](auto address, auto size) { return bind(listener.get(), address, size); });
  umask(mask);
  if (result != 0 || listen(listener.get(), 128) != 0) {
    throw_errno("cannot listen on " + state_dir + control_name);
  }
  return listener;
}

void remove_control_socket(const std::string& state_dir) {
  unlink((state_dir + control_name).c_str());
}

Fd connect_to_control(const std::string& state_dir) {
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int result = with_control_address(
      state_dir, [&](auto address, auto size) { return connect(connection.get(), address, size); });
  if (result == 0) return connection;
  if (errno == ENOENT || errno == ECONNREFUSED) fail("no daemon is running in {}", state_dir);
  if (errno == EACCES)
    throw_errno("only root and the daemon's own user can reach it in " + state_dir);
  throw_errno("cannot reach the daemon at " + state_dir + control_name);
}

/// sd_notify(3) is one datagram, which is not worth a library on every node.
void notify_ready() {
  const char* name = getenv("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name == nullptr || strlen(name) > sizeof address.sun_path) return;
  const size_t length = std::string_view(name).copy(address.sun_path, sizeof address.sun_path);
  if (name[0] == '@') address.sun_path[0] = '\0';  // the abstract name space
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  constexpr std::string_view ready = "READY=1";
  sendto(sender.get(), ready.data(), ready.size(), MSG_DONTWAIT,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length));
}

}  // namespace tessera
