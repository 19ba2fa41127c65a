// Reading registers through Cray's gpcd driver.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tessera/fd.hpp>

namespace tessera::samplers::gpcd {

/// Registers that are read together. The driver refuses all of them if it refuses one.
class Batch {
 public:
  /// Returns the register's slot.
  size_t add(uint64_t address) {
    addresses_.push_back(address);
    values_.push_back(0);
    return values_.size() - 1;
  }

  uint64_t value(size_t slot) const { return values_[slot]; }

  bool was_read_before() const { return previous_.has_value(); }
  /// The time between the last two reads, from the middle of one to the middle of the other.
  double seconds() const {
    return static_cast<double>(last_->began - previous_->began + last_->ended - previous_->ended) /
           2e9;
  }
  /// An upper bound on the time between the last two reads of any one register.
  double most_seconds() const { return static_cast<double>(last_->ended - previous_->began) / 1e9; }

 private:
  friend class Device;
  struct ReadTime {
    int64_t began;  ///< Nanoseconds.
    int64_t ended;
  };

  std::vector<uint64_t> addresses_;
  std::vector<uint64_t> values_;
  std::optional<ReadTime> last_;
  std::optional<ReadTime> previous_;
};

/// The device can only read, since the driver's other requests change state that jobs share.
class Device {
 public:
  /// Throws Unavailable if the device is missing or forbidden.
  explicit Device(std::string path);

  /// Returns 0, or the errno of the failure. Opens the device again if it was closed.
  int read(Batch& batch);

  void close() { fd_.reset(); }
  const std::string& path() const { return path_; }

 private:
  struct AccessBlock;

  void open();
  int negotiate(const AccessBlock& block);
  int send(unsigned long request, AccessBlock block) const;

  std::string path_;
  Fd fd_;
  bool is_character_device_ = false;
  std::optional<unsigned long> request_;  ///< The request number that the driver accepted.
};

}  // namespace tessera::samplers::gpcd
