#include "analysis/extent.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/present.hpp"

namespace tessera::analysis {
namespace {

constexpr Nanos longest_wait_in_stretch = 1min;
/// The year 2000. A clock that was never set begins at 1970.
constexpr Nanos earliest_plausible = 946'684'800s;
constexpr Nanos longest_outage = 30 * 24h;

Nanos length_of(Period period) {
  return period.until - period.since;
}

}  // namespace

void Extent::Stretch::join(const Stretch& other) {
  period = {std::min(period.since, other.period.since), std::max(period.until, other.period.until)};
  samples += other.samples;
  nodes.resize(std::max(nodes.size(), other.nodes.size()));
  for (size_t node = 0; node < other.nodes.size(); ++node) {
    if (other.nodes[node]) nodes[node] = true;
  }
  has_wanted_node = has_wanted_node || other.has_wanted_node;
}

size_t Extent::Stretch::nodes_shared_with(const Stretch& other) const {
  size_t count = 0;
  for (size_t node = 0; node < std::min(nodes.size(), other.nodes.size()); ++node) {
    if (nodes[node] && other.nodes[node]) ++count;
  }
  return count;
}

bool Extent::Stretch::is_plausible(Nanos now) const {
  return period.since >= earliest_plausible && period.since <= now + usual_clock_error;
}

bool Extent::Stretch::goes_with(const Stretch& kept, Nanos now) const {
  const Nanos gap = std::max(period.since - kept.period.until, kept.period.since - period.until);
  if (gap <= length_of(kept.period)) return true;
  if (is_plausible(now) != kept.is_plausible(now)) return false;
  // Only an outage parts the samples of most nodes. Of a single node, that cannot be told.
  return 2 * nodes_shared_with(kept) > kept.nodes_shared_with(kept) &&
         (gap <= longest_outage || gap / 10 <= length_of(period) + length_of(kept.period));
}

void Extent::see(std::string_view node, Nanos time, bool is_wanted) {
  auto number = node_numbers_.find(node);
  if (number == node_numbers_.end())
    number = node_numbers_.emplace(node, node_numbers_.size()).first;
  if (stretches_.empty() || time < stretches_.back().period.since ||
      time - stretches_.back().period.until > longest_wait_in_stretch) {
    stretches_.push_back({{time, time}});
  }
  Stretch& stretch = stretches_.back();
  stretch.period.until = std::max(stretch.period.until, std::min(time, Nanos::max() - 1ms) + 1ms);
  ++stretch.samples;
  stretch.nodes.resize(node_numbers_.size());
  stretch.nodes[number->second] = true;
  stretch.has_wanted_node = stretch.has_wanted_node || is_wanted;
}

/// In the order of time, with those of several schemas joined.
std::vector<Extent::Stretch> Extent::merged() const {
  std::vector<Stretch> sorted = stretches_;
  std::sort(sorted.begin(), sorted.end(), [](const Stretch& one, const Stretch& other) {
    return one.period.since < other.period.since;
  });
  std::vector<Stretch> apart;
  for (const Stretch& stretch : sorted) {
    if (apart.empty() ||
        stretch.period.since - apart.back().period.until > longest_wait_in_stretch) {
      apart.push_back(stretch);
    } else {
      apart.back().join(stretch);
    }
  }
  return apart;
}

std::optional<Extent::Found> Extent::find(Nanos now) const {
  const std::vector<Stretch> all = merged();
  if (all.empty()) return std::nullopt;
  const auto rank = [now](const Stretch& stretch) {
    const bool is_current = std::chrono::abs(now - stretch.period.until) < 5min;
    return std::tuple(stretch.has_wanted_node, stretch.is_plausible(now), is_current,
                      stretch.nodes_shared_with(stretch), stretch.period.since);
  };
  const auto surest = std::max_element(
      all.begin(), all.end(),
      [&](const Stretch& one, const Stretch& other) { return rank(one) < rank(other); });

  Stretch kept = *surest;
  for (auto earlier = std::make_reverse_iterator(surest); earlier != all.rend(); ++earlier) {
    if (earlier->goes_with(kept, now)) kept.join(*earlier);
  }
  for (auto later = surest + 1; later != all.end(); ++later) {
    const bool is_future = kept.is_plausible(now) && !later->is_plausible(now);
    if (!is_future && later->goes_with(kept, now)) kept.join(*later);
  }
  Found found{kept.period};
  for (const Stretch& stretch : all) {
    if (stretch.period.since < kept.period.since || stretch.period.until > kept.period.until) {
      found.left_out += stretch.samples;
    }
  }
  return found;
}

}  // namespace tessera::analysis
