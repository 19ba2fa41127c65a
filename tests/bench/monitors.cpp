#include "tests/bench/monitors.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <csignal>
#include <filesystem>

#include "core/base/text.hpp"
#include "core/supervisor/sockets.hpp"
#include "tests/e2e/site/ldmsd.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/e2e/site/stored.hpp"

namespace tessera::test {
namespace {

class Floor final : public Monitor {
 public:
  explicit Floor(Nanos interval)
      : process_({build_path("tests/bin/floor"), std::to_string(interval.count()),
                  std::to_string(1h / interval), parse_endpoint(wire_.address()).host,
                  std::to_string(parse_endpoint(wire_.address()).port)}) {}

  std::vector<pid_t> processes() const override { return {process_.pid()}; }
  uint64_t wire_bytes() const override { return wire_.bytes(); }
  std::vector<Nanos> finish() override {
    process_.signal(SIGTERM);
    return floor_times(process_.wait().out);
  }

 private:
  std::string sink_ = free_address();
  std::vector<BoundPort> never_read_ = listen_on({{.endpoint = parse_endpoint(sink_)}});
  Proxy wire_{sink_};
  Process process_;
};

class Tessera final : public Monitor {
 public:
  Tessera(Nanos interval, bool tls) {
    for (Daemon* daemon : {&collector_, &node_}) {
      daemon->show_log = false;
      if (!tls) daemon->config["security"] = parse_json(R"({"insecure": true})");
    }
    wire_.emplace(collector_.listen().store("csv").start().address());
    for (const char* plugin : plugins) {
      node_.sampler(plugin,
                    fmt::format(R"("plugin": "{}", "interval": "{}ns")", plugin, interval.count()));
    }
    node_.forward({wire_->address()}).config["forward"]["every"] = "1s";
    node_.config["state_dir"] = in_memory_;
    node_.start();
  }
  Tessera(const Tessera&) = delete;
  Tessera& operator=(const Tessera&) = delete;
  ~Tessera() override {
    std::error_code ignored;
    std::filesystem::remove_all(in_memory_, ignored);
  }

  std::vector<pid_t> processes() const override {
    std::vector<pid_t> all = node_.children();
    all.push_back(node_.pid());
    return all;
  }
  uint64_t wire_bytes() const override { return wire_->bytes(); }
  std::vector<Nanos> finish() override {
    node_.stop();
    collector_.stop();
    std::vector<Nanos> times;
    for (const char* plugin : plugins) {
      for (const Line& line : csv_lines(collector_.csv_folder(), plugin))
        times.emplace_back(std::stoll(line.at("time_ns")));
    }
    return times;
  }

 private:
  static constexpr const char* plugins[] = {"meminfo", "vmstat", "loadavg", "cpustat", "netdev"};

  Scratch site_;
  std::string in_memory_ =
      "/dev/shm/tessera-bench." + std::to_string(getpid());  // as a node's journal is
  Daemon collector_{site_, "collector"};
  std::optional<Proxy> wire_;
  Daemon node_{site_, "node"};
};

/// Pulled by a stock aggregator. procnetdev2 would send 48 KiB of unused heap, so it has
/// procnetdev.
class Ldms final : public Monitor {
 public:
  explicit Ldms(Nanos interval)
      : sampler_(site_, "sampler", sampler_script(plugins_, "ifaces=" + interfaces(), interval)),
        wire_(sampler_.address()),
        aggregator_(site_, "aggregator",
                    aggregator_script(
                        {wire_.address()}, site_.path(), plugins_,
                        fmt::format("interval={} offset={}", interval / 1us, interval / 5us))) {
    sampler_.show_log = aggregator_.show_log = false;
    if (!eventually([&] { return std::filesystem::exists(site_ / "c/vmstat"); }))
      fail("ldmsd stores nothing");
  }

  std::vector<pid_t> processes() const override { return {sampler_.pid()}; }
  uint64_t wire_bytes() const override { return wire_.bytes(); }
  std::vector<Nanos> finish() override {
    std::vector<Nanos> times;
    for (const std::string& plugin : plugins_) {
      for (const std::string& line : split(slurp(site_ / ("c/" + plugin)), '\n')) {
        const Words fields = split(line, ',');
        if (fields.size() > 2 && line[0] != '#')
          times.push_back(std::stoll(fields[0]) * 1s + std::stoll(fields[1]) * 1us);
      }
    }
    return times;
  }

 private:
  static std::string interfaces() {
    Words names;
    for (const std::string& line : split(slurp("/proc/net/dev"), '\n')) {
      if (line.find(':') != std::string::npos) names.push_back(line.substr(0, line.find(':')));
    }
    return join(names, ",");
  }

  Scratch site_;
  Words plugins_ = {"meminfo", "vmstat", "loadavg", "procstat2", "procnetdev"};
  Ldmsd sampler_;
  Proxy wire_;
  Ldmsd aggregator_;
};

/// Sends UDP, to a socket that is emptied when its bytes are counted.
class Collectd final : public Monitor {
 public:
  explicit Collectd(Nanos interval) {
    const Endpoint sink = parse_endpoint(free_address());
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(sink.port)};
    inet_pton(AF_INET, sink.host.c_str(), &address.sin_addr);
    if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
      throw_errno("cannot bind");
    std::string config =
        fmt::format("Hostname node\nFQDNLookup false\nBaseDir \"{}\"\nInterval {}\n", site_.path(),
                    to_seconds(interval));
    for (const char* plugin : {"memory", "vmem", "cpu", "interface", "load", "network"})
      config += fmt::format("LoadPlugin {}\n", plugin);
    site_.write("collectd.conf",
                config + fmt::format("<Plugin network>\nServer \"{}\" \"{}\"\n</Plugin>\n",
                                     sink.host, sink.port));
    process_.emplace(
        Words{find_program("collectd").value_or(""), "-f", "-C", site_ / "collectd.conf"});
    counter_ = std::jthread([this](const std::stop_token& stop) {
      for (char packet[2048]; !stop.stop_requested(); std::this_thread::sleep_for(100ms)) {
        for (ssize_t got = 0; (got = recv(socket_.get(), packet, sizeof packet, MSG_DONTWAIT)) > 0;)
          bytes_ += got;
      }
    });
  }

  std::vector<pid_t> processes() const override { return {process_->pid()}; }
  uint64_t wire_bytes() const override { return bytes_; }
  std::vector<Nanos> finish() override {
    if (bytes_ == 0) fail("collectd sent nothing: {}", process_->err());
    return {};
  }

 private:
  Scratch site_;
  Fd socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::optional<Process> process_;
  std::atomic<uint64_t> bytes_ = 0;
  std::jthread counter_;
};

/// Scraped over one connection, without compression.
class NodeExporter final : public Monitor {
 public:
  explicit NodeExporter(Nanos interval)
      : process_({"prometheus-node-exporter", "--web.listen-address=" + address_,
                  "--web.disable-exporter-metrics", "--collector.disable-defaults",
                  "--collector.meminfo", "--collector.vmstat", "--collector.vmstat.fields=.*",
                  "--collector.stat", "--collector.cpu", "--collector.netdev",
                  "--collector.loadavg"}) {
    if (!eventually([&] { return bool(socket_ = connect_to(address_)); }))
      fail("node_exporter did not start: {}", process_.err());
    scraper_ = std::jthread([this, interval](const std::stop_token& stop) {
      while (!stop.stop_requested() && scrape())
        std::this_thread::sleep_for(interval - wall_now() % interval);
    });
  }

  std::vector<pid_t> processes() const override { return {process_.pid()}; }
  uint64_t wire_bytes() const override { return bytes_; }
  std::vector<Nanos> finish() override {
    if (failed_) fail("a scrape of node_exporter failed");
    return {};
  }

 private:
  bool scrape() {
    constexpr std::string_view request = "GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n";
    send_all(socket_, request);
    std::string answer;
    for (char piece[16 << 10]; !answer.ends_with("\r\n0\r\n\r\n");) {
      const ssize_t got = recv(socket_.get(), piece, sizeof piece, 0);
      failed_ = got <= 0;
      if (failed_) return false;
      answer.append(piece, got);
    }
    bytes_ += request.size() + answer.size();
    return true;
  }

  std::string address_ = free_address();
  Process process_;
  Fd socket_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<bool> failed_ = false;
  std::jthread scraper_;
};

}  // namespace

std::vector<Subject> subjects_matching(const std::string& pattern) {
  std::vector<Subject> all = {
      {"floor", [](Nanos interval) { return std::make_unique<Floor>(interval); }}};
  const auto add = [&](const char* program, Subject subject) {
    if ((program == nullptr || find_program(program)) &&
        matches_any(split(pattern, ','), subject.name))
      all.push_back(std::move(subject));
  };
  add(nullptr,
      {"tessera", [](Nanos interval) { return std::make_unique<Tessera>(interval, false); }});
  add(nullptr,
      {"tessera+TLS", [](Nanos interval) { return std::make_unique<Tessera>(interval, true); }});
  add("ldmsd", {"ldmsd", [](Nanos interval) { return std::make_unique<Ldms>(interval); }});
  add("collectd",
      {"collectd", [](Nanos interval) { return std::make_unique<Collectd>(interval); }});
  add("prometheus-node-exporter",
      {"node_exporter", [](Nanos interval) { return std::make_unique<NodeExporter>(interval); }});
  return all;
}

std::vector<Nanos> floor_times(const std::string& output) {
  std::vector<Nanos> times;
  for (const std::string& line : split(output, '\n')) {
    if (!line.empty()) times.emplace_back(std::stoll(line));
  }
  return times;
}

}  // namespace tessera::test
