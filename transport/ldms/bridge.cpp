#include "transport/ldms/bridge.hpp"

#include "core/base/pack.hpp"
#include "core/base/resource_limits.hpp"

namespace tessera::ldms {

Bridge::Bridge(transport::EventLoop& loop, pipeline::Pipeline& pipeline,
               std::vector<BoundPort> ports, transport::Callback refresh)
    : pipeline_(pipeline),
      settings_(unpack<Settings>(pipeline.config().ldms)),
      reshaper_(settings_.layouts),
      next_flush_(loop, [this] { flush(); }),
      common_{loop} {
  if (!settings_.layouts.empty()) pipeline.reshape = std::ref(reshaper_);
  if (!ports.empty()) {
    Exports& exports =
        server_.emplace(loop, settings_, std::move(ports), std::move(refresh)).exports();
    if (!pipeline.config().forward.to.empty()) exports.include_identities();
    pipeline.is_served = true;
    pipeline.on_latest = [&exports](const Sample& sample, Nanos stale_at) {
      // A node's backlog is no news.
      if (stale_at > steady_now()) exports.update(sample, stale_at);
    };
  }
  start_pulling();
}

void Bridge::start_pulling() {
  common_.may_read = [this] { return pipeline_.admission().admits_live(); };
  common_.intake.last_time = [this](const std::string& producer, const std::string& set) {
    return pipeline_.journal().ledger().last_time(producer, set);
  };
  common_.intake.comes_natively = [this](const std::string& producer, const std::string& set) {
    return pipeline_.latest().comes_natively(producer, set);
  };
  common_.intake.has_forwarded = [this](const std::string& producer) {
    const pipeline::Node* node = pipeline_.latest().find_node(producer);
    return node != nullptr && node->has_forwarded;
  };
  common_.intake.take = [this](const Sample& sample, Nanos delay) {
    pipeline_.take(sample, {delay}, pipeline::Moment::now());
    if (next_flush_.left() == Nanos::max()) next_flush_.set(20ms);
  };
  size_t count = 0;
  for (const Pull& pull : settings_.pulls) count += pull.from.size();
  if (count > connection_limit()) {
    fail("ldms.pull names {} sources, but ulimit -n allows {} open files, and so {} connections",
         count, open_file_limit(), connection_limit());
  }
  std::map<std::string, int> uses;
  for (const Pull& pull : settings_.pulls) {
    for (const Endpoint& endpoint : pull.from) {
      std::string name = endpoint.text().substr(0, 240);
      if (const int use = ++uses[name]; use > 1) name += "#" + std::to_string(use);
      sources_.emplace_back(common_, pull, endpoint, std::move(name));
    }
  }
}

void Bridge::flush() {
  if (!pipeline_.journal().flush()) return next_flush_.set(100ms);
  pipeline_.journal().trim();
}

void Bridge::do_housekeeping(Nanos now) {
  if (!server_ || now < next_sweep_) return;
  next_sweep_ = now + 1s;
  server_->exports().remove_stale(now);
}

std::vector<pipeline::SourceStatus> Bridge::sources() const {
  std::vector<pipeline::SourceStatus> all;
  all.reserve(sources_.size());
  for (const Source& source : sources_) all.push_back(source.status());
  return all;
}

}  // namespace tessera::ldms
