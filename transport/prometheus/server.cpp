#include "transport/prometheus/server.hpp"

#include <algorithm>

#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/config/host_list.hpp"
#include "transport/buffered_socket.hpp"
#include "transport/prometheus/gzip.hpp"

namespace tessera::prometheus {
namespace {

constexpr size_t max_clients = 64;
/// Each holds a copy of the latest values.
constexpr ptrdiff_t max_scrapes = 8;
constexpr size_t piece_size = 64 << 10;
constexpr Nanos longest_stall = 30s;
constexpr Nanos longest_idle = 5min;

}  // namespace

class Server::Client final : transport::BufferedSocket::Owner {
 public:
  Client(Server& server, uint64_t id, Fd socket)
      : server_(server),
        id_(id),
        socket_(server.loop_, std::move(socket), *this),
        deadline_(server.loop_, [this] { socket_.abort("time is up"); }) {
    deadline_.set(longest_stall);
  }

  bool is_scraping() const { return exposition_.has_value(); }

 private:
  size_t received(std::string_view input) override {
    if (!keep_alive_) return input.size();
    if (exposition_) throw FormatError("a request came before the last was answered");
    try {
      const std::optional<Request> request = parse_request(input);
      if (request) answer(*request);
      return request ? request->size : 0;
    } catch (const std::runtime_error& cause) {
      refuse("400 Bad Request", cause.what());
      return input.size();
    }
  }

  void answer(const Request& request) {
    if (request.path != "/metrics") return refuse("404 Not Found", "the metrics are at /metrics");
    if (request.method != "GET" && request.method != "HEAD") {
      return refuse("405 Method Not Allowed\r\nAllow: GET, HEAD", "use GET");
    }
    if (std::count_if(server_.clients_.begin(), server_.clients_.end(), [](const auto& entry) {
          return entry.second->is_scraping();
        }) == max_scrapes) {
      return refuse("503 Service Unavailable", "too many scrapes are under way");
    }
    if (request.method == "GET") exposition_ = server_.scrape(request);
    if (exposition_ && request.takes_gzip) gzip_.emplace();
    chunked_ = request.takes_chunks;
    keep_alive_ = request.keep_alive;
    socket_.output() += fmt::format(
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        "Vary: Accept-Encoding\r\n{}{}{}\r\n",
        request.takes_gzip ? "Content-Encoding: gzip\r\n" : "",
        chunked_ ? "Transfer-Encoding: chunked\r\n" : "",
        keep_alive_ ? "" : "Connection: close\r\n");
    if (exposition_) append_piece();
  }

  void refuse(std::string_view status, std::string_view cause) {
    const std::string body = printable(cause) + "\n";
    keep_alive_ = false;
    socket_.output() += fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: "
        "nosniff\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        status, body.size(), body);
  }

  void append_piece() {
    std::string piece;
    const bool more = exposition_->append_more(piece, piece_size);
    if (gzip_) piece = gzip_->compress(piece, !more);
    std::string& out = socket_.output();
    if (chunked_ && !piece.empty()) piece = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
    out += piece;
    if (chunked_ && !more) out += "0\r\n\r\n";
    if (!more) {
      exposition_.reset();
      gzip_.reset();
    }
    deadline_.set(longest_stall);
  }

  void drained() override {
    if (exposition_) return append_piece();
    if (!keep_alive_) throw transport::SocketClosed("the answer is sent");
    deadline_.set(longest_idle);
  }

  void closed(const std::string& /*cause*/) override { server_.clients_.erase(id_); }

  Server& server_;
  uint64_t id_;
  transport::BufferedSocket socket_;
  transport::Timer deadline_;
  std::optional<Exposition> exposition_;
  std::optional<Gzip> gzip_;
  bool chunked_ = false;
  bool keep_alive_ = true;
};

Server::Server(transport::EventLoop& loop, const pipeline::Latest& latest,
               std::vector<BoundPort> ports, const std::string& directory,
               transport::Callback refresh)
    : loop_(loop),
      latest_(latest),
      refresh_(std::move(refresh)),
      wrapped_counters_(directory + "/prometheus-wraps", steady_now()),
      name_owners_(directory + "/prometheus-names", steady_now()),
      acceptor_(loop, std::move(ports),
                [this](Fd socket, const Port&) { accept(std::move(socket)); }) {}

Server::~Server() = default;

void Server::accept(Fd socket) {
  if (clients_.size() == max_clients) {
    clients_.erase(std::find_if(clients_.begin(), clients_.end(),
                                [](const auto& entry) { return !entry.second->is_scraping(); }));
  }
  const uint64_t id = next_client_++;
  clients_.emplace(id, std::make_unique<Client>(*this, id, std::move(socket)));
}

Exposition Server::scrape(const Request& request) {
  std::vector<std::string> nodes;
  std::vector<std::string> sets;
  for (const auto& [name, value] : request.parameters) {
    if (name != "node" && name != "set")
      fail<UsageError>("there is no parameter '{}'; use node or set", name);
    (name == "node" ? nodes : sets).push_back(value);
  }
  const auto hosts = nodes.empty() ? std::nullopt : std::optional(HostList(join(nodes, ",")));
  sets = split(join(sets, ","), ',');

  refresh_();
  const Moment now = Moment::now();
  std::vector<StampedSample> samples;
  std::map<std::string, SetHistory> histories;
  std::map<std::string, Nanos> clock_offsets;
  latest_.for_each(now, [&](const pipeline::Latest::Entry& entry) {
    const SetInfo& set = *entry.sample.set;
    const std::string key = set.producer.name + '/' + set.name;
    histories.insert(histories_.extract(key));
    if (entry.stale) return;
    const Nanos clock_offset(entry.clock_offset_ns);
    clock_offsets.try_emplace(clock_offsets.end(), set.producer.name, clock_offset);
    if ((hosts && !hosts->contains(set.producer.name)) ||
        (!sets.empty() && !matches_any(sets, set.name))) {
      return;
    }
    SetHistory& history = histories[key];
    samples.push_back({entry.sample, history.timestamps.stamp(entry.sample, clock_offset, now)});
    history.counters.smooth(samples.back().sample, wrapped_counters_);
  });
  histories_ = std::move(histories);

  if (!trusts_own_clock(now, clock_offsets)) {
    for (StampedSample& sample : samples) sample.timestamp.reset();
    for (auto& [key, history] : histories_) history.timestamps = {};
  }
  Exposition exposition(std::move(samples), name_owners_);
  name_owners_.save(now.steady);
  wrapped_counters_.save(now.steady);
  return exposition;
}

bool Server::trusts_own_clock(Moment now, const std::map<std::string, Nanos>& clock_offsets) {
  std::vector<Nanos> offsets;
  offsets.reserve(clock_offsets.size());
  for (const auto& [producer, offset] : clock_offsets) offsets.push_back(offset);
  const bool trusted = clock_check_.is_trusted(now, std::move(offsets));
  if (std::exchange(stamping_, trusted) != trusted) {
    log("prometheus: {}", trusted
                              ? "counters have time stamps again"
                              : "this machine's clock may be wrong, so time stamps are left out");
  }
  return trusted;
}

}  // namespace tessera::prometheus
