#include "tests/stores/remote_write/receivers.hpp"

#include <arpa/inet.h>
#include <snappy-c.h>

#include <protozero/pbf_reader.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace tessera::test {
namespace {

Outcome fetch(const std::string& url, const Words& parameters = {}) {
  Words command = {"curl", "--silent", "--noproxy", "*", "--max-time", "30", "--get", url};
  for (const std::string& parameter : parameters)
    command.insert(command.end(), {"--data-urlencode", parameter});
  return run(command);
}

Fd listen_on(const std::string& address) {
  const Words parts = split(address, ':');
  const sockaddr_in local{
      AF_INET, htons(static_cast<uint16_t>(std::stoi(parts[1]))), {inet_addr(parts[0].c_str())}};
  Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local) != 0 ||
      listen(listener.get(), 8) != 0) {
    fail("the mock receiver cannot listen on {}", address);
  }
  return listener;
}

std::string describe_series(protozero::pbf_reader series) {
  Words labels;
  std::string points;
  while (series.next()) {
    const bool is_label = series.tag() == 1;
    protozero::pbf_reader pair = series.get_message();
    pair.next(1);
    if (is_label) {
      labels.push_back(pair.get_string() + "=");
      if (pair.next(2)) labels.back() += pair.get_string();
    } else {
      const uint64_t bits = pair.get_fixed64();
      points += bits == 0x7ff0000000000002 ? " stale"
                                           : fmt::format(" {:.15g}", std::bit_cast<double>(bits));
      if (pair.next(2)) points += fmt::format(" @{}", pair.get_int64());
    }
  }
  return join(labels, ",") + points;
}

Words points_in(std::string_view body) {
  size_t size = 0;
  snappy_uncompressed_length(body.data(), body.size(), &size);
  std::string message(size, '\0');
  if (snappy_uncompress(body.data(), body.size(), message.data(), &size) != SNAPPY_OK)
    return {"not in Snappy's block format"};
  Words points;
  for (protozero::pbf_reader request(message); request.next(1);)
    points.push_back(describe_series(request.get_message()));
  return points;
}

}  // namespace

RealServer::RealServer(const Scratch& site, const std::string& program, const Words& flags) {
  if (program == prometheus) {
    if (!path_exists(site / "prometheus.yml")) site.write("prometheus.yml", "");
    command_ = {program, "--config.file=" + site / "prometheus.yml",
                "--storage.tsdb.path=" + site / "tsdb", "--web.listen-address=" + address_,
                "--web.enable-remote-write-receiver"};
  } else {
    command_ = {program, "-storageDataPath=" + site / "tsdb", "-httpListenAddr=" + address_,
                "-search.latencyOffset=1ms", "-search.disableCache"};
  }
  command_.insert(command_.end(), flags.begin(), flags.end());
  start();
}

void RealServer::start() {
  process_.emplace(command_);
  const auto is_ready = [&] {
    return process_->err().find("Server is ready") != std::string::npos ||
           (command_[0] == victoria_metrics && connect_to(address_));
  };
  if (!eventually(is_ready, 60s)) fail("{} does not start: {}", command_[0], process_->err());
}

void RealServer::stop() {
  process_->signal(SIGTERM);
  process_->wait();
}

Json::Value RealServer::ask(const std::string& path, const Words& parameters) const {
  if (command_[0] == victoria_metrics) fetch("http://" + address_ + "/internal/force_flush");
  const std::string text = fetch("http://" + address_ + "/api/v1/" + path, parameters).out;
  const Json::Value answer = parse_json(text);
  if (answer["status"] != "success") fail("{}: {}", join(parameters, "&"), text);
  return answer["data"];
}

Json::Value RealServer::query(const std::string& expression, Nanos time) const {
  return ask("query",
             {"query=" + expression, fmt::format("time={:.3f}", to_seconds(time))})["result"];
}

MockReceiver::MockReceiver(std::function<Answer(const Request&)> answer)
    : answer_(std::move(answer)), listener_(listen_on(address_)) {
  thread_ = std::thread([this] {
    while (const Fd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) serve(client);
  });
}

MockReceiver::~MockReceiver() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

std::vector<MockReceiver::Request> MockReceiver::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

Words MockReceiver::points(const std::string& text) const {
  const std::lock_guard lock(mutex_);
  Words found = taken_;
  std::erase_if(found, [&](const std::string& point) { return count_of(point, text) == 0; });
  return found;
}

void MockReceiver::serve(const Fd& client) {
  std::string input;
  const auto read_more = [&] {
    char buffer[65536];
    const ssize_t size = read(client.get(), buffer, sizeof buffer);
    if (size > 0) input.append(buffer, size);
    return size > 0;
  };
  while (input.find("\r\n\r\n") == std::string::npos) {
    if (!read_more()) return;
  }
  Request request{input.substr(0, input.find("\r\n\r\n") + 4)};
  const size_t length = std::stoul(request.head.substr(request.head.find("Content-Length:") + 15));
  while (input.size() < request.head.size() + length) {
    if (!read_more()) return;
  }
  request.points = points_in(input.substr(request.head.size()));
  const Answer answer = answer_ ? answer_(request) : Answer();
  const std::lock_guard lock(mutex_);
  if (answer.status == 204)
    taken_.insert(taken_.end(), request.points.begin(), request.points.end());
  requests_.push_back(std::move(request));
  send_all(client, fmt::format("HTTP/1.1 {} -\r\nConnection: close\r\n{}\r\n{}", answer.status,
                               answer.headers, answer.body));
}

}  // namespace tessera::test
