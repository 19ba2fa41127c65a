#pragma once

#include <concepts>
#include <string>
#include <variant>
#include <vector>

#include <tessera/sampler.hpp>

#include "core/model/sample.hpp"

namespace tessera::pipeline {

/// A number or a text, or absent.
struct HealthValue {
  template <std::unsigned_integral Number>
  HealthValue(Number number) : held(uint64_t{number}) {}
  template <std::signed_integral Number>
  HealthValue(Number number) : held(int64_t{number}) {}
  HealthValue(double number) : held(number) {}
  template <std::convertible_to<std::string_view> Text>
  HealthValue(const Text& text) : held(std::string(text)) {}
  template <class Value>
  HealthValue(const std::optional<Value>& value) {
    if (value) *this = HealthValue(*value);
  }

  std::variant<std::monostate, uint64_t, int64_t, double, std::string> held;
};

/// One of the daemon's own sets, named after its schema.
class HealthSet {
 public:
  static constexpr Nanos interval = 1min;

  HealthSet(Producer producer, const Schema& schema);

  /// Starts a sample with these rows, and every value absent. Rows past the limit are left out.
  void begin(std::vector<std::string> labels = {});

  /// Writes the next row, or the set's own values if it has no rows. It takes a value for each
  /// metric. Empty text is absent, and long text is cut short with "...".
  void put_next(const std::vector<HealthValue>& values);

  const Sample& sample() const { return sample_; }
  /// Advances seq. A sample that is only shown by `status` does not call it.
  void published() {
    ++sample_.seq;
    had_rows_ = sample_.set->row_count() > 0;
  }
  /// A table without rows is published once, so that its last rows do not pass for current ones.
  bool has_news() const { return had_rows_ || sample_.set->row_count() > 0; }

 private:
  Sample sample_;
  tessera_set cells_{};
  std::vector<Values::Slot> slots_;
  size_t next_row_ = 0;
  bool had_rows_ = false;  // when it was last published
};

}  // namespace tessera::pipeline
