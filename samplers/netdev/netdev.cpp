#include <cstring>

#include <tessera/sampler.hpp>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/name_filter.hpp"
#include "samplers/common/scan.hpp"
#include "samplers/common/table.hpp"
#include "samplers/netdev/interface_links.hpp"

namespace tessera::samplers {
namespace {

constexpr size_t file_columns = 16;

/// The counters are in the order of the file's columns.
Schema schema() {
  return {
      "netdev",
      {},
      "interface",
      {counter("rx_bytes", "bytes", "Bytes received"),
       counter("rx_packets", "packets", "Packets received"),
       counter("rx_errs", "packets", "Bad packets received"),
       counter("rx_drop", "packets", "Packets dropped or missed on receipt"),
       counter("rx_fifo", "events", "Overruns of the receive queue"),
       counter("rx_frame", "events", "Length, overrun, CRC and framing errors"),
       counter("rx_compressed", "packets", "Compressed packets received"),
       counter("rx_multicast", "packets", "Multicast packets received"),
       counter("tx_bytes", "bytes", "Bytes sent"), counter("tx_packets", "packets", "Packets sent"),
       counter("tx_errs", "packets", "Packets that could not be sent"),
       counter("tx_drop", "packets", "Packets dropped before sending"),
       counter("tx_fifo", "events", "Underruns of the send queue"),
       counter("tx_colls", "events", "Collisions"),
       counter("tx_carrier", "events", "Carrier, abort, window and heartbeat errors"),
       counter("tx_compressed", "packets", "Compressed packets sent"), HardwareColumn::metric()}};
}

class Netdev {
 public:
  static PluginInfo info() {
    return {.name = "netdev",
            .summary = "Traffic and errors of each network interface, from /proc/net/dev",
            .options = NameFilter::options("interfaces"),
            .schemas = {schema()}};
  }

  explicit Netdev(Context context)
      : file_(context.path("/proc/net/dev")),
        filter_(context),
        hardware_(context.path("/sys/class/net"), interface_links),
        set_(context) {}

  void sample() {
    const std::string_view content = file_.read();
    if (content.find('|') == std::string_view::npos &&
        content.find(':') == std::string_view::npos) {
      throw std::runtime_error(file_.path() + " has neither a heading nor an interface");
    }
    size_t used_rows = 0;
    const bool changed =
        Rows::fill(set_, schema_, [&](Rows& rows) { used_rows = scan(content, rows); });
    hardware_.put(set_, file_columns, changed, used_rows);
  }

 private:
  /// Returns how many of the rows have ever counted anything.
  size_t scan(std::string_view content, Rows& rows) const {
    size_t used_rows = 0;
    while (!content.empty()) {
      std::string_view line = take_line(content);
      // The last colon: an alias has one of its own, and no blank need follow ("team0:1:6821").
      const auto* found = static_cast<const char*>(memrchr(line.data(), ':', line.size()));
      if (found == nullptr) continue;
      const size_t colon = found - line.data();
      const std::string_view name = trimmed(line.substr(0, colon));
      if (name.empty() || !filter_.passes(name)) continue;
      line.remove_prefix(colon + 1);
      const Values row = rows.next(name);
      bool used = false;
      for (size_t i = 0; i < file_columns; ++i) {
        const auto value = take_number(line);
        row.put(i, value);
        used |= value > uint64_t{0};
      }
      if (used) ++used_rows;
    }
    return used_rows;
  }

  const Schema schema_ = schema();
  KernelFile file_;
  NameFilter filter_;
  HardwareColumn hardware_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Netdev)
