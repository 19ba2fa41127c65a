#include "stores/remote_write/send_queue.hpp"

#include <algorithm>
#include <utility>

#include "core/base/format.hpp"
#include "core/base/units.hpp"

namespace tessera::remote_write {
namespace {

/// About 8,000 values, before compression.
constexpr size_t request_bytes = 1 << 20;
/// As long as the daemon shows its own losses.
constexpr Nanos refusal_is_shown_for = 1h;

auto key_of(const EncodedSample& sample) {
  return std::pair(sample.set->producer.name, sample.set->name);
}

}  // namespace

void SendQueue::add(EncodedSample sample) {
  added_bytes_ += sample.series.size();
  added_.push_back(std::move(sample));
}

bool SendQueue::is_full() const {
  return added_bytes_ >= request_bytes;
}

void SendQueue::flush(Server& server) {
  make_requests();
  while (!requests_.empty()) {
    const Request& request = requests_.front();
    body_.clear();
    for (const EncodedSample& sample : request) body_ += sample.series;
    const std::optional<std::string> refusal = server.post(body_);
    if (refusal && request.size() > 1) {
      split_first_request();
      continue;
    }
    if (refusal) {
      if (!refused_sets_.contains(key_of(request[0]))) server.probe();
      count_refusal(request[0], *refusal);
    } else if (!refused_sets_.empty()) {
      refused_sets_.erase(key_of(request[0]));
    }
    requests_.pop_front();
  }
}

std::string SendQueue::problem() const {
  if (refused_ == 0 || steady_now() - last_refusal_at_ > refusal_is_shown_for) return "";
  return fmt::format("samples that the server refused: {}; the last is {}", refused_,
                     last_refusal_);
}

void SendQueue::make_requests() {
  // Prometheus drops, and does not report, a value that follows a newer one in the same request.
  std::ranges::stable_sort(added_, {}, &EncodedSample::time_ms);
  Request together;
  for (EncodedSample& sample : added_) {
    // A set that was refused is likely to be again, and would have every request split.
    const bool goes_alone = !refused_sets_.empty() && refused_sets_.contains(key_of(sample));
    (goes_alone ? requests_.emplace_back() : together).push_back(std::move(sample));
  }
  if (!together.empty()) requests_.push_back(std::move(together));
  added_.clear();
  added_bytes_ = 0;
}

void SendQueue::split_first_request() {
  Request& whole = requests_.front();
  const auto middle = whole.begin() + std::ssize(whole) / 2;
  Request older(std::make_move_iterator(whole.begin()), std::make_move_iterator(middle));
  whole.erase(whole.begin(), middle);
  requests_.push_front(std::move(older));
}

void SendQueue::count_refusal(const EncodedSample& sample, const std::string& cause) {
  refused_sets_.insert(key_of(sample));
  ++refused_;
  last_refusal_at_ = steady_now();
  last_refusal_ = fmt::format("{} of {} at {}: {}", sample.set->name, sample.set->producer.name,
                              format_time(sample.time_ms * 1ms), cause);
}

}  // namespace tessera::remote_write
