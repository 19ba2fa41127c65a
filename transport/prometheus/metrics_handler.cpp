#include "transport/prometheus/metrics_handler.hpp"

#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/config/host_list.hpp"
#include "transport/http/message.hpp"

namespace tessera::prometheus {
namespace {

class ExpositionBody final : public http::Body {
 public:
  explicit ExpositionBody(Exposition exposition) : exposition_(std::move(exposition)) {}

  bool append_more(std::string& out, size_t bytes) override {
    return exposition_.append_more(out, bytes);
  }

 private:
  Exposition exposition_;
};

}  // namespace

MetricsHandler::MetricsHandler(const pipeline::Latest& latest, const std::string& directory,
                               transport::Callback refresh)
    : latest_(latest),
      refresh_(std::move(refresh)),
      wrapped_counters_(directory + "/prometheus-wraps", steady_now()),
      name_owners_(directory + "/prometheus-names", steady_now()) {}

http::Response MetricsHandler::respond(const http::Request& request) {
  http::Response response(http::Status::ok, "text/plain; version=0.0.4; charset=utf-8");
  if (request.method() == http::Method::get)
    response.body = std::make_unique<ExpositionBody>(scrape(request));
  return response;
}

Exposition MetricsHandler::scrape(const http::Request& request) {
  std::vector<std::string> nodes;
  std::vector<std::string> sets;
  for (const auto& [name, value] : request.parameters()) {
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
    history.counters.smooth(samples.back().sample, &wrapped_counters_);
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

bool MetricsHandler::trusts_own_clock(Moment now,
                                      const std::map<std::string, Nanos>& clock_offsets) {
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
