#include "analysis/figure_stream.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tessera::analysis {

Schema schema_of(const std::vector<const Figure*>& chosen) {
  Schema schema{figures_schema};
  for (const Figure* figure : chosen)
    schema.metrics.push_back(gauge(figure->name, figure->unit, figure->title, Type::f64));
  return schema;
}

FigureStream::FigureStream(std::vector<const Figure*> chosen, Nanos tick, Nanos longest)
    : chosen_(std::move(chosen)),
      tick_(tick),
      longest_(longest),
      schema_(share_schema(schema_of(chosen_))) {}

std::optional<FigureStream::Reading> FigureStream::reading_of(const Sample& rates) const {
  const Nanos interval = rates.duration > 0ns ? rates.duration : longest_;
  Reading reading{rates.set, rates.time, rates.time + interval * 7 / 4, rates.job_id};
  bool adds_any = false;
  for (const Figure* figure : chosen_) {
    adds_any = !reading.parts.emplace_back(figure->parts_of(rates)).empty() || adds_any;
  }
  return adds_any ? std::optional(std::move(reading)) : std::nullopt;
}

std::vector<Sample> FigureStream::combine(const std::vector<Reading>& readings) const {
  std::vector<Sample> samples;
  std::map<std::string_view, Node> nodes;
  for (const Reading& reading : readings) {
    Node& node = nodes[reading.set->producer.name];
    const bool is_new_tick =
        std::any_of(node.in_tick.begin(), node.in_tick.end(), [&](auto* other) {
          return other->time / tick_ != reading.time / tick_ ||
                 other->set->name == reading.set->name;
        });
    if (is_new_tick) end_tick(node, samples);
    node.in_tick.push_back(node.latest[reading.set->name] = &reading);
  }
  for (auto& [name, node] : nodes) end_tick(node, samples);
  std::sort(samples.begin(), samples.end(), [](const Sample& one, const Sample& other) {
    return std::tie(one.time, one.set->producer.name) <
           std::tie(other.time, other.set->producer.name);
  });
  return samples;
}

void FigureStream::end_tick(Node& node, std::vector<Sample>& samples) const {
  const std::vector<const Reading*> news = std::exchange(node.in_tick, {});
  const Reading& last = *news.back();
  std::erase_if(node.latest,
                [&](const auto& entry) { return entry.second->holds_until < last.time; });

  Sample sample{.seq = static_cast<uint64_t>(last.time / tick_) + 1, .time = last.time};
  if (std::all_of(news.begin(), news.end(), [&](auto* one) { return one->job_id == last.job_id; }))
    sample.job_id = last.job_id;
  sample.reset(make_set({last.set->producer, figures_schema, 0, tick_, schema_, share_labels({})}));
  tessera_set cells = sample.writable();
  bool has_any = false;
  for (size_t index = 0; index < chosen_.size(); ++index) {
    if (std::all_of(news.begin(), news.end(), [&](auto* one) { return one->parts[index].empty(); }))
      continue;
    Parts parts;
    for (const auto& [set, reading] : node.latest)
      parts.insert(parts.end(), reading->parts[index].begin(), reading->parts[index].end());
    if (const Number value = chosen_[index]->combine(parts)) {
      tessera_put(&cells, index, std::bit_cast<uint64_t>(*value));
      has_any = true;
    }
  }
  if (has_any) samples.push_back(std::move(sample));
}

}  // namespace tessera::analysis
