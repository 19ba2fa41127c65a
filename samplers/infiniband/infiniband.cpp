#include <cmath>
#include <map>

#include <tessera/sampler.hpp>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/name_filter.hpp"
#include "samplers/common/source_file.hpp"
#include "samplers/infiniband/drivers.hpp"

namespace tessera::samplers::infiniband {
namespace {

/// A file in a port's counters directory.
struct Standard {
  const char* name;
  int bits;  ///< It saturates at this width. Data and packets have 64 bits on newer adapters.
  const char* unit;
  const char* help;
};

constexpr Standard standards[] = {
    {"port_xmit_data", 32, "4 octets", "Data sent, whatever the link's width"},
    {"port_rcv_data", 32, "4 octets", "Data received, whatever the link's width"},
    {"port_xmit_packets", 32, "packets", "Packets sent"},
    {"port_rcv_packets", 32, "packets", "Packets received"},
    {"unicast_xmit_packets", 64, "packets", "Unicast packets sent"},
    {"unicast_rcv_packets", 64, "packets", "Unicast packets received"},
    {"multicast_xmit_packets", 64, "packets", "Multicast packets sent"},
    {"multicast_rcv_packets", 64, "packets", "Multicast packets received"},
    {"port_xmit_wait", 32, "ticks", "Time with data to send, but none sent"},
    {"port_xmit_discards", 16, "packets", "Packets not sent: the port was down or congested"},
    {"port_xmit_constraint_errors", 8, "packets", "Packets that a constraint kept from leaving"},
    {"port_rcv_constraint_errors", 8, "packets", "Packets that a constraint kept from entering"},
    {"port_rcv_errors", 16, "packets", "Packets received with an error"},
    {"port_rcv_remote_physical_errors", 16, "packets", "Packets that arrived marked as bad"},
    {"port_rcv_switch_relay_errors", 16, "packets", "Packets that could not be relayed"},
    {"symbol_error", 16, "events", "Minor errors on the link's lanes"},
    {"link_error_recovery", 8, "events", "Times that the link recovered from errors"},
    {"link_downed", 8, "events", "Times that the link failed to recover"},
    {"local_link_integrity_errors", 4, "events", "Times that physical errors passed their limit"},
    {"excessive_buffer_overrun_errors", 4, "events", "Times that buffer overruns persisted"},
    {"VL15_dropped", 16, "packets", "Subnet management packets dropped"}};

enum Column { state, phys_state, rate, link_layer, saturated, first_counter };
/// The files of the columns before `saturated`.
constexpr const char* status_files[] = {"state", "phys_state", "rate", "link_layer"};

Schema schema() {
  Schema result{"infiniband",
                {},
                "port",
                {gauge("state", code_unit, "1 down, 2 initialising, 3 armed, 4 active"),
                 gauge("phys_state", code_unit, "2 polling, 3 disabled, 5 up, 6 recovering"),
                 gauge("rate", "bits/s", "Speed of the link"),
                 text("link_layer", 16, "InfiniBand or Ethernet"),
                 gauge("saturated", "counters", "Counters that have stopped at their top")}};
  for (const Standard& standard : standards) {
    result.row_metrics.push_back(counter(standard.name, standard.unit, standard.help));
  }
  return result;
}

/// A counter that the driver names.
Metric describe(const std::string& name) {
  // Broadcom's driver lists its resources among the counters.
  for (const char* level : {"hw_active_", "hw_watermark_", "hw_max_"}) {
    if (name.starts_with(level)) return gauge(name, "", "");
  }
  if (name.ends_with("_data_64")) return counter(name, "4 octets", "");
  if (name.find("_packets") != std::string::npos) return counter(name, "packets", "");
  return counter(name, name.ends_with("_bytes") ? "bytes" : "", "");
}

/// Carries a counter of 32 bits across its wraps.
struct WrapTally {
  uint64_t widen(uint64_t value) {
    // The kernel adds up several such counters if queue pairs are bound to their own, so the value
    // can pass 2^32. A wrap still takes it back by nearly that much, and any other fall is a reset.
    constexpr uint64_t range = uint64_t{1} << 32;
    if (value < last) carried = last - value > range / 2 ? carried + range : 0;
    last = value;
    return carried + value;
  }

  FileStamp directory;  ///< A different directory means that the driver has restarted.
  uint64_t last = 0;
  uint64_t carried = 0;
};

class Infiniband {
 public:
  static PluginInfo info() {
    std::vector<Option> options = NameFilter::options("ports (such as mlx5_0:1)");
    options.push_back(
        {"hw_counters", OptionType::boolean, "Also read the driver's own counters", "true"});
    Schema listed = schema();
    listed.row_metrics.push_back(counter("hw_NAME", "", "Each file in hw_counters"));
    return {.name = "infiniband",
            .summary = "State, traffic and errors of InfiniBand, Omni-Path and RoCE ports",
            .options = options,
            .schemas = {listed}};
  }

  explicit Infiniband(Context context)
      : directory_(context.path("/sys/class/infiniband")),
        hw_counters_(context.flag("hw_counters")),
        warnings_(context),
        filter_(context),
        set_(context) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    for (size_t row = 0; row < ports_.size(); ++row) {
      if (!ports_[row].status.empty()) read_status(ports_[row].status, set_.row(row));
      read_counters(ports_[row].counters, set_.row(row));
    }
  }

 private:
  struct Counter {
    SourceFile file;
    size_t metric;
    uint64_t top = UINT64_MAX;
    uint64_t scale = 1;
    WrapTally* wraps = nullptr;
    bool was_saturated = false;
  };
  struct Port {
    std::string label;
    Driver driver;
    std::string link_layer;
    std::vector<SourceFile> status;  ///< Empty in the row of a device's own counters.
    std::vector<Counter> counters;
  };

  void discover() {
    ports_.clear();
    Schema found = schema();
    const std::vector<std::string> devices = watch_.list(directory_);
    if (devices.empty()) {
      throw Unavailable("no RDMA device in " + directory_ + "; is its driver loaded?");
    }
    for (const std::string& device : devices) discover_device(device, found.row_metrics);
    std::vector<std::string> labels(ports_.size());
    for (size_t row = 0; row < ports_.size(); ++row) labels[row] = ports_[row].label;
    set_.declare(found, std::move(labels));
  }

  void discover_device(const std::string& device, std::vector<Metric>& metrics) {
    const std::string home = directory_ + "/" + device;
    const Driver driver(home, device);
    for (const std::string& number : watch_.list(home + "/ports")) {
      Port port{device + ":" + number, driver};
      if (!filter_.passes(port.label, device)) continue;
      const std::string path = home + "/ports/" + number + "/";
      port.link_layer = read_name(path + "link_layer");
      for (const char* name : status_files) port.status.emplace_back(warnings_, path + name);
      add_counters(port, path + "counters", "", metrics);
      add_counters(port, path + "counters_ext", "", metrics);  // Mellanox's own driver
      if (hw_counters_) add_counters(port, path + "hw_counters", "hw_", metrics);
      ports_.push_back(std::move(port));
    }
    if (!hw_counters_ || !filter_.passes(device)) return;
    Port whole{device, driver};
    add_counters(whole, home + "/hw_counters", "hw_", metrics);
    if (!whole.counters.empty()) ports_.push_back(std::move(whole));
  }

  void add_counters(Port& port, const std::string& directory, const std::string& prefix,
                    std::vector<Metric>& metrics) {
    for (const std::string& file : watch_.list(directory)) {
      if (file == "lifespan") continue;  // a setting: how long the kernel caches these counters
      const std::string name = prefix + file;
      const size_t metric = std::find_if(metrics.begin(), metrics.end(),
                                         [&](const Metric& known) { return known.name == name; }) -
                            metrics.begin();
      if (metric < first_counter) continue;
      if (metric == metrics.size()) metrics.push_back(describe(name));
      Counter added{{warnings_, directory + "/" + file}, metric};
      if (is_standard(metric)) {
        if (port.driver.leaves_zero(file, port.link_layer)) continue;
        added.scale = port.driver.scale(file);
        if (!port.driver.is_extended(file))
          added.top >>= 64 - standards[metric - first_counter].bits;
      } else if (!prefix.empty() && port.driver.wraps(file)) {
        added.top = UINT32_MAX;
        added.wraps = &wrap_tallies_[added.file.path()];
        if (const FileStamp stamp = stamp_of(directory); added.wraps->directory != stamp) {
          *added.wraps = {stamp};
        }
      }
      port.counters.push_back(std::move(added));
    }
  }

  static bool is_standard(size_t metric) { return metric - first_counter < std::size(standards); }

  static void read_status(std::vector<SourceFile>& files, const Values& row) {
    for (const Column column : {state, phys_state}) {  // "4: ACTIVE"
      if (auto content = files[column].text()) {
        row.put(column, files[column].number_in(take_until(*content, ':')));
      }
    }
    if (const auto content = files[rate].text()) {  // "2.5 Gb/sec (1X SDR)"
      std::string_view rest = *content;
      const double gigabits = take_number<double>(rest).value_or(-1);
      if (gigabits >= 0 && gigabits < 1e9 && take_word(rest) == "Gb/sec") {
        row.put(rate, std::llround(gigabits * 1e9));
      } else {
        files[rate].reject(*content, "a rate in Gb/sec");
      }
    }
    row.put(link_layer, files[link_layer].text());
  }

  void read_counters(std::vector<Counter>& counters, const Values& row) {
    std::optional<uint64_t> stopped;
    for (Counter& one : counters) {
      const auto value = one.file.number();
      if (!value) continue;
      // A counter that wraps is not saturated when it reads as its maximum.
      const bool stuck = *value == one.top && (one.wraps == nullptr || one.wraps->last == *value);
      stopped = stopped.value_or(0) + (stuck ? 1 : 0);
      if (stuck) {
        report_stuck(one);
      } else if (one.wraps != nullptr) {
        row.put(one.metric, one.wraps->widen(*value));
      } else if (*value <= UINT64_MAX / one.scale) {
        row.put(one.metric, *value * one.scale);
      }
    }
    row.put(saturated, stopped);
  }

  void report_stuck(Counter& one) {
    if (std::exchange(one.was_saturated, true)) return;
    warnings_.once(one.file.path() + " has stopped at its top of " + std::to_string(one.top) +
                   ", and is absent until it is reset" +
                   (is_standard(one.metric) ? " (perfquery -R)" : ""));
  }

  std::string directory_;
  bool hw_counters_;
  WarningLog warnings_;
  NameFilter filter_;
  DirectoryWatch watch_;
  std::map<std::string, WrapTally> wrap_tallies_;  ///< By path. They outlive a rediscovery.
  std::vector<Port> ports_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers::infiniband

TESSERA_SAMPLER(tessera::samplers::infiniband::Infiniband)
