#include "transport/tcp.hpp"

#include <utility>  // Boost 1.74's Asio needs it first

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "core/base/random.hpp"

namespace tessera::transport {

using boost::asio::ip::tcp;
using boost::system::error_code;

struct Dial::State {
  tcp::resolver resolver;
  tcp::socket socket;
  Done done;  // empty once it has given up

  void finish(Fd connected, const std::string& cause) {
    if (done) std::exchange(done, nullptr)(std::move(connected), cause);
  }

  template <class Endpoints>
  static void connect(const std::shared_ptr<State>& state, const Endpoints& endpoints) {
    boost::asio::async_connect(state->socket, endpoints, [state](error_code error, const auto&) {
      if (!state->done) return;
      // With nobody listening on a local port, the kernel can connect a socket to itself.
      if (!error && state->socket.local_endpoint(error) == state->socket.remote_endpoint(error)) {
        error = boost::asio::error::connection_refused;
      }
      if (error) return state->finish({}, error.message());
      state->finish(Fd(state->socket.release()), "");
    });
  }
};

Dial::Dial(EventLoop& loop, const Endpoint& endpoint, Done done)
    : state_(
          new State{tcp::resolver(loop.context()), tcp::socket(loop.context()), std::move(done)}) {
  // An address needs no resolver, whose thread would stay for good.
  error_code not_an_address;
  const auto address = boost::asio::ip::make_address(endpoint.host, not_an_address);
  if (!not_an_address) {
    State::connect(state_, std::vector{tcp::endpoint(address, endpoint.port)});
    return;
  }
  state_->resolver.async_resolve(
      endpoint.host, std::to_string(endpoint.port), tcp::resolver::numeric_service,
      [state = state_](error_code error, const tcp::resolver::results_type& results) {
        if (error) return state->finish({}, "cannot resolve the name: " + error.message());
        if (!state->done) return;
        // An address that drops packets uses up the whole attempt, so each begins at another.
        std::vector<tcp::endpoint> endpoints(results.begin(), results.end());
        const auto first = static_cast<ptrdiff_t>(random_u64() % endpoints.size());
        std::rotate(endpoints.begin(), endpoints.begin() + first, endpoints.end());
        State::connect(state, endpoints);
      });
}

Dial::~Dial() {
  state_->done = nullptr;
  state_->resolver.cancel();
  error_code ignored;
  state_->socket.close(ignored);  // NOLINT(bugprone-unused-return-value): it repeats `ignored`
}

std::string remote_address(int socket) {
  tcp::endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  if (getpeername(socket, remote.data(), &size) != 0) return "?";
  return remote.address().to_string();
}

}  // namespace tessera::transport
