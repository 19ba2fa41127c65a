// A collector with the history store, under the modelled site.
#include <sys/socket.h>

#include "core/codec/encoder.hpp"
#include "tests/bench/bench.hpp"
#include "tests/bench/history.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/e2e/site/stored.hpp"
#include "tests/model/modelled_node.hpp"

namespace tessera::test {
namespace {

/// A node with a connection of its own, without TLS.
class SendingNode {
 public:
  SendingNode(const std::string& address, int number)
      : node_(number), socket_(greet(address, ModelledNode::name_of(number))) {}

  /// Returns how many samples it sent.
  size_t send(Nanos tick) {
    std::string payload;
    const std::vector<Sample>& samples = node_.sample(tick);
    for (const Sample& sample : samples) encoder_.add(sample, payload);
    if (!send_all(socket_, frame(transport::FrameType::data, payload))) fail("a node was cut off");
    bytes_ += payload.size();
    char acks[256];
    recv(socket_.get(), acks, sizeof acks, MSG_DONTWAIT);
    return samples.size();
  }

  size_t bytes() const { return bytes_; }

 private:
  ModelledNode node_;
  Fd socket_;
  codec::Encoder encoder_;
  size_t bytes_ = 0;
};

}  // namespace

void bench_history_collector(int nodes, int minutes) {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.show_log = false;
  collector.config["security"] = parse_json(R"({"insecure": true})");
  collector.listen().store("history").start();
  std::vector<SendingNode> senders;
  senders.reserve(nodes);
  for (int number = 0; number < nodes; ++number) senders.emplace_back(collector.address(), number);

  const auto number_in_head = [&](const std::string& select) {
    return std::stoll(
        sql(collector.path("history/head.db"), "SELECT (" + select + ") AS n").at(0).at("n"));
  };
  uint64_t most_memory = 0;
  const auto await = [&](const std::function<bool()>& condition, Nanos pause) {
    while (!condition()) std::this_thread::sleep_for(pause);
    most_memory = std::max(most_memory, usage_of(collector).memory_alone);
  };
  // The rounds follow each other as fast as they are stored, and end two minutes into a new hour.
  const Nanos end_of_hour = wall_now() / 1h * 1h;
  const Nanos since = end_of_hour - minutes * 1min;
  const Nanos until = end_of_hour + 2min;
  int64_t sent = 0;
  const Nanos cpu_before = usage_of(collector).cpu;
  for (Nanos tick = since; tick < until; tick += model_interval) {
    for (SendingNode& sender : senders) sent += static_cast<int64_t>(sender.send(tick));
    await(
        [&] {
          return number_in_head(
                     "SELECT total(samples) FROM layouts WHERE schema NOT LIKE 'tessera%' AND "
                     "schema != ''") >= sent;
        },
        20ms);
    if (tick % 5min != 0s || tick == since) continue;
    // So that each slot's figures are rolled up, as they are at the true pace.
    const std::string pending =
        fmt::format("SELECT count(*) FROM pending WHERE length = {} AND start < {}",
                    Nanos(5min).count(), tick.count());
    await([&] { return number_in_head(pending) == 0; }, 200ms);
  }
  const QueryCost live =
      time_query({"figures", "--every", "5m", "--store", collector.path("history"), "--node",
                  fmt::format("nid[00000-{:05}]", std::min(nodes, 1000) - 1)},
                 1);
  const std::string unfinished =
      fmt::format("SELECT count(*) FROM chains WHERE slot < {}", end_of_hour.count());
  const auto is_finished = [&] {
    most_memory = std::max(most_memory, usage_of(collector).memory_alone);
    return number_in_head(unfinished) == 0 &&
           number_in_head("SELECT min(id) FROM fresh") >=
               number_in_head("SELECT min(first_row) FROM chains");
  };
  await(is_finished, 1s);
  const double cpu = to_seconds(usage_of(collector).cpu - cpu_before);
  const double rounds = static_cast<double>(minutes * 1min / model_interval);
  const std::string problem = collector.health("sinks", "history")["detail"].asString();
  collector.stop();
  const size_t wire_bytes =
      senders[0].bytes() / static_cast<size_t>((until - since) / model_interval);
  fmt::print(
      "A collector with {} modelled nodes, for the last {} minutes of an hour, until that is "
      "finished.\n\n"
      "CPU: {:.0f} us a node and round, which is {:.2f} cores for 10,000 nodes at 10 s\n"
      "Memory: {:.0f} MiB at most\nOn the wire and in a journal: {} bytes a node and round\n"
      "The figures of up to 1,000 nodes from the running store: {:.2f} s for {} samples\nIts "
      "status: {}\n",
      nodes, minutes, 1e6 * cpu / rounds / nodes, cpu / rounds / nodes * 1000, mib(most_memory),
      wire_bytes, live.seconds, live.lines, problem);
}

}  // namespace tessera::test
