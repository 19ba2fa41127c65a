#pragma once

#include <string>
#include <vector>

#include <tessera/sampler.hpp>

#include "core/model/sample.hpp"

namespace tessera::pipeline {

/// One of the daemon's own sets, named after its schema.
class HealthSet {
 public:
  static constexpr Nanos interval = 1min;

  HealthSet(Producer producer, const Schema& schema);

  /// Starts a sample with these rows, and every value absent. Rows past the limit are left out.
  void begin(std::vector<std::string> labels = {});

  /// Each takes a value for every metric, in the schema's order.
  template <class... Value>
  void fill(const Value&... values) {
    put_all({&cells_, &slots_, 0}, slots_, values...);
  }
  template <class... Value>
  void fill_next_row(const Value&... values) {
    if (next_row_ == sample_.set->row_count()) return;
    put_all({&cells_, &row_slots_, sample_.set->first_cell_of_row(next_row_++)}, row_slots_,
            values...);
  }

  const Sample& sample() const { return sample_; }
  /// Gives the next sample a new seq. One that is only shown uses none up.
  void published() { ++sample_.seq; }

 private:
  template <class... Value>
  static void put_all(Values out, const std::vector<Values::Slot>& slots, const Value&... values) {
    if (sizeof...(values) != slots.size()) throw std::logic_error("a health set is misfilled");
    size_t index = 0;
    const auto put = [&](const auto& value) {
      if constexpr (std::is_convertible_v<decltype(value), std::string_view>) {
        put_text(out, index, slots[index].length, value);
      } else {
        out.put(index, value);
      }
      ++index;
    };
    (put(values), ...);
  }
  /// Empty text is absent, and long text is cut short with "...".
  static void put_text(Values out, size_t index, size_t most_bytes, std::string_view text);

  Sample sample_;
  tessera_set cells_{};
  std::vector<Values::Slot> slots_;
  std::vector<Values::Slot> row_slots_;
  size_t next_row_ = 0;
};

}  // namespace tessera::pipeline
