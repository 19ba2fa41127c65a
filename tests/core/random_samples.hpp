#pragma once

#include <random>
#include <vector>

#include "core/model/sample.hpp"

namespace tessera::test {

inline bool same_sample(const Sample& a, const Sample& b) {
  return *a.set == *b.set && a.seq == b.seq && a.time == b.time && a.duration == b.duration &&
         a.job_id == b.job_id && a.app_id == b.app_id && a.words == b.words;
}

inline SetPtr plain_set(const std::string& name, size_t values, uint64_t epoch = 1,
                        const std::vector<std::string>& labels = {}, size_t row_values = 1) {
  Schema schema{"plain", {}, "row"};
  for (size_t i = 0; i < values; ++i)
    schema.metrics.push_back(counter("v" + std::to_string(i), "", ""));
  for (size_t i = 0; i < row_values; ++i)
    schema.row_metrics.push_back(counter("r" + std::to_string(i), "", ""));
  return make_set({{"node", 7, 42}, name, epoch, 1s, share_schema(schema), share_labels(labels)});
}

/// An endless, seeded stream of samples from a few sets, whose layouts, epochs, jobs and values
/// change in every way that they can.
class RandomSamples {
 public:
  explicit RandomSamples(uint64_t seed) : random_(seed), sets_(4) {}

  /// Plugins give none.
  bool with_app_ids = true;

  uint64_t below(uint64_t limit) { return random_() % limit; }

  const Sample& next() {
    const size_t index = below(sets_.size());
    Sample& sample = sets_[index];
    if (!sample.set || below(30) == 0) redeclare(sample, "set" + std::to_string(index));
    ++sample.seq;
    sample.time = below(20) == 0 ? Nanos(random_() >> 3) : sample.time + 1s + Nanos(below(99'999));
    sample.duration = Nanos(below(1'000'000));
    if (below(20) == 0) sample.job_id = std::string(below(3) * 127, 'j');
    if (with_app_ids && below(20) == 0) sample.app_id = below(2) * random_();

    const size_t cells = sample.set->cell_count();
    for (size_t changes = cells == 0 ? 0 : below(cells + 1); changes > 0; --changes) {
      const size_t cell = below(cells);
      tessera_set writable = sample.writable();
      tessera_put(&writable, cell,
                  sample.words[cell] + (random_() >> below(64)) * (below(2) * 2 - 1));
      if (below(10) != 0) continue;
      sample.words[cell] = 0;
      sample.presence()[cell / 64] &= ~(uint64_t{1} << cell % 64);
    }
    return sample;
  }

 private:
  void redeclare(Sample& sample, const std::string& name) {
    if (!sample.set || below(3) == 0) sample.seq = 0;
    std::vector<std::string> labels;
    for (size_t rows = below(4); rows > 0; --rows)
      labels.push_back(std::to_string(rows * 1000 + below(1000)));
    constexpr size_t sizes[] = {0, 1, 63, 64, 65, 130};
    sample.reset(
        plain_set(name, sizes[below(6)], sample.seq == 0 ? random_() : sample.set->epoch, labels));
  }

  std::mt19937_64 random_;
  std::vector<Sample> sets_;
};

}  // namespace tessera::test
