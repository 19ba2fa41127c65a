#include "core/pipeline/pipeline.hpp"

#include <algorithm>

namespace tessera::pipeline {
namespace {

std::vector<std::string> sink_names(const PipelineConfig& config) {
  std::vector<std::string> names;
  if (!config.forward.to.empty()) names.emplace_back(journal::forward_sink);
  for (const StoreConfig& store : config.stores) names.push_back(store.name);
  return names;
}

}  // namespace

Pipeline::Pipeline(PipelineConfig config, const std::string& journal_dir,
                   const std::list<Library>& store_libraries, std::function<void()> on_readable)
    : config_(std::move(config)),
      journal_(
          {journal_dir, config_.journal_size, config_.collects || !config_.stores.empty()},
          sink_names(config_),
          [this, now = Moment::now()](const Sample& sample) {
            // As if it had come when it was taken.
            const Nanos age = std::max(0ns, now.wall - sample.time);
            latest_.offer(sample, config_.forward.every, {now.steady - age, now.wall - age});
          },
          std::move(on_readable)) {
  auto library = store_libraries.begin();
  for (const StoreConfig& store : config_.stores) {
    stores_.emplace_back(*library++, store, journal_.shelf(), journal_.cursor(store.name));
  }
}

bool Pipeline::take(const Sample& sample, Nanos delay, Moment now, const codec::Coding& coding) {
  if (!journal_.append(sample, coding)) return false;
  const std::optional<Nanos> stale_at = latest_.offer(sample, delay, now);
  if (stale_at && on_latest) on_latest(sample, *stale_at);
  return true;
}

void Pipeline::drain_rings() {
  // While the journal cannot be written, the rings hold the samples.
  if (!journal_.fault().empty() && !journal_.flush()) return;
  const Moment now = Moment::now();
  for (host::RingReader& ring : rings_) {
    ring.read([this, &now](const Sample& sample) {
      take_local(reshape ? reshape(sample) : sample, now);
    });
  }
  if (!journal_.flush()) return;
  for (host::RingReader& ring : rings_) ring.release();
}

void Pipeline::take_local(const Sample& sample, Moment now) {
  // A ring keeps its order, so what is not here by now was dropped when the ring was full.
  const uint64_t expected = journal_.ledger().highest(sample.set) + 1;
  if (sample.seq > expected) journal_.append(Loss{sample.set, expected, sample.seq - 1});
  take(sample, std::min<Nanos>(config_.forward.every, 10s), now);
}

void Pipeline::stop_stores(Nanos deadline) {
  for (StoreRunner& store : stores_) store.stop(deadline);
}

bool Pipeline::stores_finished() const {
  return std::all_of(stores_.begin(), stores_.end(), [](auto& store) { return store.finished(); });
}

}  // namespace tessera::pipeline
