#include "core/pipeline/pipeline.hpp"

#include <algorithm>

#include "core/host/messages.hpp"

namespace tessera::pipeline {
namespace {

std::vector<std::string> sink_names(const PipelineConfig& config) {
  std::vector<std::string> names;
  if (!config.forward.to.empty()) names.emplace_back(journal::forward_sink);
  for (const StoreConfig& store : config.stores) names.push_back(store.name);
  return names;
}

SilenceRules silence_rules(const AlertsConfig& alerts) {
  SilenceRules rules{alerts.silent_after};
  if (!alerts.exempt_nodes.empty()) rules.exempt.emplace(alerts.exempt_nodes);
  return rules;
}

Latest empty_latest(const PipelineConfig& config) {
  Latest latest(silence_rules(config.alerts));
  Node& own = latest.add_node(config.producer);
  own.is_local = true;
  own.delay = config.forward.every;
  return latest;
}

}  // namespace

Pipeline::Pipeline(PipelineConfig config, const std::string& journal_dir,
                   StoreLibraries store_libraries, std::function<void()> on_readable)
    : config_(std::move(config)),
      latest_(empty_latest(config_)),
      known_nodes_(config_.collects ? std::make_optional<KnownNodes>(journal_dir, latest_)
                                    : std::nullopt),
      journal_(
          {journal_dir, config_.journal_size, config_.collects || !config_.stores.empty()},
          sink_names(config_),
          [this, now = Moment::now()](const Sample& sample) { restore(sample, now); },
          std::move(on_readable)),
      stores_(journal_, std::move(store_libraries), config_.stores) {}

void Pipeline::reconfigure(PipelineConfig config) {
  config_ = std::move(config);
  latest_.set_rules(silence_rules(config_.alerts));
  journal_.set_max_size(config_.journal_size);
  fair_share_.set_forward_every(config_.forward.every);
}

void Pipeline::restore(const Sample& sample, Moment now) {
  const SetInfo& set = *sample.set;
  if (set.schema->is_sporadic) return;
  if (latest_.find_node(set.producer.name) == nullptr) {
    if (!known_nodes_ || known_nodes_->was_loaded()) return;
    Node& node = latest_.add_node(set.producer.name);
    node.interval = set.interval;
    node.delay = config_.forward.every;
    node.last_heard = now.steady - std::max(now.wall - sample.time, 0ns);
    node.due = now.steady + node.interval + node.delay;
  }
  latest_.restore(sample, now);
}

Node* Pipeline::take(const Sample& sample, const Arrival& arrival, Moment now,
                     const codec::EncodedRecord& encoded) {
  if (!journal_.append(sample, encoded)) {
    latest_.note_repeat(sample, arrival, now);
    return nullptr;
  }
  const auto [node, stale_at] = latest_.offer(sample, arrival, now);
  if (config_.collects) fair_share_.charge(node, *sample.set, now.steady);
  for (LatestObserver* observer : latest_observers_) {
    if (stale_at) observer->latest_changed(sample, *stale_at, now.steady);
  }
  return &node;
}

std::vector<std::string> Pipeline::forget_nodes(const Latest::NodeFilter& is_gone) {
  std::vector<std::string> names = latest_.forget_nodes(is_gone);
  if (partner_state_ != nullptr && !names.empty()) partner_state_->forget(names);
  return names;
}

void Pipeline::drain_rings() {
  // While the journal cannot be written, the rings hold the samples.
  if (!journal_.fault().empty() && !journal_.flush()) return;
  const Moment now = Moment::now();
  for (host::RingReader& ring : rings_) {
    ring.read([this, &now](const Sample& sample) {
      take_local(rewriter_ != nullptr ? rewriter_->rewrite(sample) : sample, now);
    });
  }
  if (!journal_.flush()) return;
  for (host::RingReader& ring : rings_) ring.release();
}

void Pipeline::take_local(const Sample& sample, Moment now) {
  // A ring keeps its order, so what is not here by now was dropped when the ring was full.
  const uint64_t expected = journal_.ledger().highest(sample.set) + 1;
  if (sample.seq > expected) journal_.append(Loss{sample.set, expected, sample.seq - 1});
  take(sample,
       {.delay = std::min<Nanos>(config_.forward.every, host::longest_hand_over), .local = true},
       now);
}

}  // namespace tessera::pipeline
