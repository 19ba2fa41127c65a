#include "transport/ldms/exports.hpp"

#include <algorithm>

namespace tessera::ldms {
namespace {

/// Marks the metrics that have a value now. Returns whether any had none before.
bool keep_present(const Sample& sample, std::vector<bool>& kept) {
  const SetInfo& set = *sample.set;
  const Cells cells = sample.cells();
  bool grew = false;
  auto flag = kept.begin();
  const auto scan = [&](const std::vector<Metric>& metrics, size_t first, size_t rows) {
    for (const Metric& metric : metrics) {
      for (size_t i = 0; !*flag && i < rows * metric.cells(); ++i) {
        const size_t cell = first + i / metric.cells() * set.schema->row_cells + i % metric.cells();
        if (cells.has(cell)) *flag = grew = true;
      }
      first += metric.cells();
      ++flag;
    }
  };
  scan(set.schema->metrics, 0, 1);
  scan(set.schema->row_metrics, set.schema->own_cells, set.row_count());
  return grew;
}

size_t label_bytes_for(const SetInfo& set) {
  size_t bytes = 16;
  for (const std::string& label : set.labels->names) bytes = std::max(bytes, label.size() + 1);
  return std::bit_ceil(bytes);
}

}  // namespace

void Exports::update(const Sample& sample, Nanos stale_at) {
  const SetInfo& info = *sample.set;
  const auto known = by_declaration_.find(&info);
  Export& set = known != by_declaration_.end() ? *known->second : by_instance_[instance_name(info)];
  bool fits = true;
  if (known == by_declaration_.end()) {
    const SetPtr& before = set.sample.set;
    by_declaration_.erase(before.get());
    by_declaration_[&info] = &set;
    // An aggregator misses samples whenever a set is added again, so the image stays if it can.
    const bool same_schema = before && before->schema == info.schema;
    const bool is_native = !Shape::of(*info.schema);
    if (!same_schema) {
      set.kept.assign(info.schema->metrics.size() + info.schema->row_metrics.size(), !is_native);
      set.label_bytes = 0;
    }
    const size_t label_bytes = is_native ? label_bytes_for(info) : 0;
    fits = same_schema && set.writer && before->interval == info.interval &&
           before->producer.component_id == info.producer.component_id &&
           info.row_count() <= set.writer->most_rows() && label_bytes <= set.label_bytes;
    set.label_bytes = std::max(set.label_bytes, label_bytes);
  }
  set.sample = sample;
  set.stale_at = stale_at;
  // The time keeps generations rising across restarts: readers pass over one that they have seen.
  set.generation = std::max<uint64_t>(set.generation + 1, sample.time / 1us);
  if (keep_present(sample, set.kept) || !fits) return add_anew(set);
  if (set.writer) observer_.sampled(set);
}

void Exports::add_anew(Export& set) {
  withdraw(set);
  set.writer.reset();
  const SetInfo& info = *set.sample.set;
  std::weak_ptr<const ImagePlan>& shared = plans_[{info.schema.get(), set.kept, set.label_bytes}];
  std::shared_ptr<const ImagePlan> plan = shared.lock();
  if (!plan)
    shared = plan = std::make_shared<const ImagePlan>(info.schema, set.kept, set.label_bytes);
  try {
    set.writer.emplace(std::move(plan), info, info.row_count() + info.row_count() / 4 + 4,
                       with_identities_);
  } catch (const FormatError& cause) {
    return log_(fmt::format("set {} is not served to LDMS: {}", instance_name(info), cause.what()));
  }
  while (by_id_.contains(++last_id_)) {
  }
  set.id = last_id_;
  by_id_[set.id] = &set;
  observer_.added(set);
}

void Exports::withdraw(const Export& set) {
  if (!set.writer) return;
  observer_.removed(set);
  by_id_.erase(set.id);
}

void Exports::remove_stale(Nanos now) {
  std::erase_if(by_instance_, [&](const auto& entry) {
    const Export& set = entry.second;
    if (now < set.stale_at) return false;
    withdraw(set);
    by_declaration_.erase(set.sample.set.get());
    return true;
  });
  std::erase_if(plans_, [](const auto& entry) { return entry.second.expired(); });
}

const Export* Exports::find(uint32_t id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

const Export* Exports::find(const std::string& instance) const {
  const auto found = by_instance_.find(instance);
  return found != by_instance_.end() && found->second.writer ? &found->second : nullptr;
}

std::vector<const Export*> Exports::all() const {
  std::vector<const Export*> sets;
  for (const auto& [instance, set] : by_instance_) {
    if (set.writer) sets.push_back(&set);
  }
  return sets;
}

}  // namespace tessera::ldms
