#include "transport/prometheus/server.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/config/host_list.hpp"
#include "core/model/counters.hpp"
#include "transport/prometheus/exposition.hpp"
#include "transport/stream.hpp"

namespace tessera::prometheus {
namespace {

constexpr size_t max_clients = 64;
/// Each holds a copy of the latest values.
constexpr ptrdiff_t max_scrapes = 8;
constexpr size_t piece_size = 64 << 10;
constexpr Nanos longest_stall = 30s;
constexpr Nanos longest_idle = 5min;

}  // namespace

class Server::Client final : transport::Stream::Owner {
 public:
  Client(Server& server, uint64_t id, Fd socket)
      : server_(server),
        id_(id),
        stream_(server.loop_, std::move(socket), *this),
        deadline_(server.loop_, [this] { stream_.abort("time is up"); }) {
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
    if (request.method == "GET") exposition_.emplace(server_.select(request));
    chunked_ = request.takes_chunks;
    keep_alive_ = request.keep_alive;
    stream_.output() += fmt::format(
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n{}{}\r\n",
        chunked_ ? "Transfer-Encoding: chunked\r\n" : "",
        keep_alive_ ? "" : "Connection: close\r\n");
    if (exposition_) append_piece();
  }

  void refuse(std::string_view status, std::string_view cause) {
    const std::string body = printable(cause) + "\n";
    keep_alive_ = false;
    stream_.output() += fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: "
        "nosniff\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        status, body.size(), body);
  }

  void append_piece() {
    std::string piece;
    const bool more = exposition_->append_more(piece, piece_size);
    std::string& out = stream_.output();
    if (chunked_ && !piece.empty()) piece = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
    out += piece;
    if (chunked_ && !more) out += "0\r\n\r\n";
    if (!more) exposition_.reset();
    deadline_.set(longest_stall);
  }

  void drained() override {
    if (exposition_) return append_piece();
    if (!keep_alive_) throw transport::LinkClosed("the answer is sent");
    deadline_.set(longest_idle);
  }

  void closed(const std::string& /*cause*/) override { server_.clients_.erase(id_); }

  Server& server_;
  uint64_t id_;
  transport::Stream stream_;
  transport::Timer deadline_;
  std::optional<Exposition> exposition_;
  bool chunked_ = false;
  bool keep_alive_ = true;
};

Server::Server(transport::EventLoop& loop, const pipeline::Latest& latest,
               std::vector<BoundPort> ports, transport::Callback refresh)
    : loop_(loop),
      latest_(latest),
      refresh_(std::move(refresh)),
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

std::vector<Sample> Server::select(const Request& request) {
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
  std::vector<Sample> samples;
  std::map<const SetInfo*, Sample> still_shown;
  latest_.for_each(pipeline::Moment::now(), [&](const pipeline::Latest::Entry& entry) {
    const Sample& sample = entry.sample;
    const SetInfo& set = *sample.set;
    if (entry.stale) return;
    if ((!hosts || hosts->contains(set.producer.name)) &&
        (sets.empty() || matches_any(sets, set.name))) {
      hold_steps_back(samples.emplace_back(sample));
    }
    still_shown.insert(shown_.extract(&set));
  });
  shown_ = std::move(still_shown);
  return samples;
}

/// Prometheus takes any decrease for a reset, and would show the counter's whole value as a spike.
void Server::hold_steps_back(Sample& sample) {
  const SetInfo& set = *sample.set;
  const auto shown = shown_.find(&set);
  bool counts_jiffies = false;
  const auto hold = [&](const std::vector<Metric>& metrics, size_t cell) {
    for (const Metric& metric : metrics) {
      const size_t end = cell + metric.cells();
      const bool may_step = metric.kind == Kind::counter && metric.unit == "jiffies";
      counts_jiffies = counts_jiffies || may_step;
      for (; may_step && shown != shown_.end() && cell < end; ++cell) {
        const uint64_t before = shown->second.words[cell];
        if (is_slight_step_back(metric, before, sample.words[cell])) sample.words[cell] = before;
      }
      cell = end;
    }
  };
  hold(set.schema->metrics, 0);
  for (size_t row = 0; row < set.row_count(); ++row)
    hold(set.schema->row_metrics, set.first_cell_of_row(row));
  if (counts_jiffies) shown_[&set] = sample;
}

}  // namespace tessera::prometheus
