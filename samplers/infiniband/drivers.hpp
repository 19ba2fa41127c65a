// Where a driver's counters differ from what the InfiniBand specification says of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "samplers/common/kernel_file.hpp"

namespace tessera::samplers::infiniband {

class Driver {
 public:
  /// `directory` is the device's. Its name shows the driver, unless udev has renamed it.
  Driver(const std::string& directory, const std::string& device)
      : name_(link_name(directory + "/device/driver")) {
    if (name_.empty()) name_ = device;
  }

  /// Whether the driver fills this file of `counters` with a constant 0.
  bool leaves_zero(std::string_view file, std::string_view link_layer) const {
    if (is_omni_path()) {
      return is_one_of(file, {"unicast_xmit_packets", "unicast_rcv_packets", "port_xmit_wait",
                              "symbol_error", "VL15_dropped", "port_rcv_switch_relay_errors"});
    }
    return name_.starts_with("mlx4") && link_layer == "Ethernet" && !is_traffic(file);
  }

  /// How many of the metric's units make one count. Omni-Path counts data in flits of 8 octets.
  uint64_t scale(std::string_view file) const {
    return is_omni_path() && is_one_of(file, {"port_xmit_data", "port_rcv_data"}) ? 2 : 1;
  }

  /// Whether this file of `counters` is known to have 64 bits, although the standard one has 32.
  bool is_extended(std::string_view file) const {
    return (is_omni_path() || name_.starts_with("mlx5")) && is_traffic(file);
  }

  /// Whether this file of `hw_counters` has 32 bits.
  bool wraps(std::string_view file) const {
    if (is_omni_path()) return file.ends_with(",32");
    if (!name_.starts_with("mlx5")) return name_.starts_with("mlx4");
    // All but these are queue counters.
    constexpr std::string_view wide[] = {"np_", "rp_", "cc_", "rdma_", "rx_icrc_"};
    return std::none_of(wide, std::end(wide), [&](auto start) { return file.starts_with(start); });
  }

 private:
  static bool is_one_of(std::string_view file, std::initializer_list<std::string_view> files) {
    return std::find(files.begin(), files.end(), file) != files.end();
  }

  static bool is_traffic(std::string_view file) {
    return is_one_of(file,
                     {"port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets"});
  }

  bool is_omni_path() const { return name_.starts_with("hfi"); }

  std::string name_;
};

}  // namespace tessera::samplers::infiniband
