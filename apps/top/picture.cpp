#include "apps/top/picture.hpp"

#include "apps/cli/daemon_client.hpp"

namespace tessera::top {

void Picture::update(const control::Answer& answer) {
  std::map<std::string, Node> before = std::exchange(nodes_, {});
  size_t index = 0;
  cli::for_each_sample(answer, [&](const Sample& sample) {
    const SetInfo& set = *sample.set;
    SetState& state = nodes_[set.producer.name][set.name] =
        std::move(before[set.producer.name][set.name]);
    state.stale = answer.stale.at(index++) == '1';
    const Sample& held = state.sample;
    if (held.set && held.set->epoch == set.epoch && held.seq == sample.seq) return;
    // Over less than this, a CPU's jiffies are too few to give a share.
    if (held.set && state.rates && held.set->epoch == set.epoch && sample.time > held.time &&
        sample.time - held.time < 200ms) {
      return;
    }
    state.rates = held.set ? rates_.between(held, sample) : std::nullopt;
    state.sample = sample;
  });
}

bool Picture::awaits_rates(Nanos longest_interval) const {
  for (const auto& [name, node] : nodes_) {
    for (const auto& [set, state] : node) {
      if (!state.stale && !state.rates && state.sample.set->interval <= longest_interval)
        return true;
    }
  }
  return false;
}

}  // namespace tessera::top
