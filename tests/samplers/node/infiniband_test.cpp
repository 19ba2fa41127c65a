// InfiniBand's counters, also from drivers that depart from the specification.
#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

/// A device with one port. Its name is udev's, and so says nothing of its driver.
struct Adapter {
  explicit Adapter(const std::string& driver) {
    root.link(home + "/device/driver", "../../../bus/pci/drivers/" + driver);
  }

  /// The metric after the port's file has come to hold `value`.
  Value published(const std::string& file, uint64_t value) {
    write_files(root, home + "/ports/1", {{file, std::to_string(value)}});
    const std::string prefix = file.starts_with("hw_") ? "hw_" : "";
    return rig.sample()("ibp1s0:1", prefix + file.substr(file.find('/') + 1));
  }

  const std::string home = "sys/class/infiniband/ibp1s0";
  const Scratch root;
  const CapturedLog log;
  SamplerRig rig{"infiniband", root.path()};
};

constexpr uint64_t range = uint64_t{1} << 32;

TEST_CASE("infiniband gives data in units of 4 octets on any link, and flags stuck counters") {
  const Scratch root;
  write_files(root, "sys/class/infiniband",
              {{"mlx5_0/ports/1/rate", "2.5 Gb/sec (1X SDR)"},
               {"mlx5_0/ports/1/state", "4: ACTIVE"},
               {"mlx5_0/ports/1/phys_state", "5: LinkUp"},
               {"mlx5_0/ports/1/link_layer", "Ethernet"},
               {"mlx5_0/ports/1/counters/port_xmit_data", "4294967296"},
               {"mlx5_0/ports/1/hw_counters/out_of_buffer", "9"},
               {"mlx5_0/ports/1/hw_counters/lifespan", "10"},
               {"hfi1_0/hw_counters/DcRecvErr", "3"},
               {"hfi1_0/ports/1/rate", "100 Gb/sec (4X EDR)"},
               {"hfi1_0/ports/1/counters/port_rcv_errors", "65535"},
               {"hfi1_0/ports/1/counters/link_downed", "255"},
               {"hfi1_0/ports/1/counters/port_xmit_discards", "255"}});
  const CapturedLog log;
  SamplerRig rig("infiniband", root.path());
  const Reading reading = rig.sample();
  CHECK(reading.labels() == Words{"hfi1_0:1", "hfi1_0", "mlx5_0:1"});
  CHECK(metric_of(reading, "port_xmit_data").unit == "4 octets");
  CHECK(reading("mlx5_0:1", "port_xmit_data") == 4294967296);
  CHECK(reading("mlx5_0:1", "saturated") == 0);
  CHECK(reading("mlx5_0:1", "rate") == 2'500'000'000);
  CHECK(reading("mlx5_0:1", "state") == 4);
  CHECK(reading("mlx5_0:1", "phys_state") == 5);
  CHECK(reading("mlx5_0:1", "link_layer") == "Ethernet");
  CHECK(reading("mlx5_0:1", "hw_out_of_buffer") == 9);
  CHECK_THROWS(reading("mlx5_0:1", "hw_lifespan"));
  CHECK(reading("hfi1_0", "hw_DcRecvErr") == 3);
  CHECK(reading("hfi1_0:1", "hw_out_of_buffer") == absent);
  CHECK(reading("hfi1_0:1", "port_rcv_errors") == absent);
  CHECK(reading("hfi1_0:1", "port_xmit_discards") == 255);
  CHECK(reading("hfi1_0:1", "saturated") == 2);
  check_steady(rig);
  CHECK(log.lines() == 2);
  CHECK_THAT(log.text(), has_text("port_rcv_errors has stopped at its top of 65535"));

  const Reading less =
      SamplerRig("infiniband", root.path(), {"hw_counters=false", "exclude=hfi1_0"}).sample();
  CHECK(less.labels() == Words{"mlx5_0:1"});
  CHECK_THROWS(less("mlx5_0:1", "hw_out_of_buffer"));
}

TEST_CASE("an iWARP port's N/A counters are absent, and logged in one line") {
  const Scratch root;
  write_files(root, "sys/class/infiniband",
              {{"i40iw0/ports/1/counters/port_xmit_data", "N/A (no PMA)"},
               {"i40iw0/ports/1/counters/port_rcv_data", "N/A (no PMA)"},
               {"i40iw0/ports/1/state", "4: ACTIVE"},
               {"mlx4_0/ports/1/counters/port_rcv_data", "8"}});
  const CapturedLog log;
  const Reading reading = SamplerRig("infiniband", root.path()).sample();
  CHECK(reading("i40iw0:1", "port_rcv_data") == absent);
  CHECK(reading("i40iw0:1", "saturated") == absent);
  CHECK(reading("i40iw0:1", "state") == 4);
  CHECK(reading("mlx4_0:1", "port_rcv_data") == 8);
  CHECK(log.lines() == 1);
}

TEST_CASE("Omni-Path's flits are published in units of 4 octets, and its constant zeros are not") {
  Adapter adapter("hfi1");
  CHECK(adapter.published("counters/port_xmit_data", 1000) == 2000);
  CHECK(adapter.published("counters/port_rcv_data", range - 1) == 2 * (range - 1));
  CHECK(adapter.published("counters/port_rcv_data", UINT64_MAX) == absent);
  CHECK(adapter.published("counters/port_rcv_packets", 1000) == 1000);
  CHECK(adapter.published("counters/link_downed", 0) == 0);
  for (const std::string name : {"unicast_xmit_packets", "unicast_rcv_packets", "port_xmit_wait",
                                 "symbol_error", "VL15_dropped", "port_rcv_switch_relay_errors"}) {
    CAPTURE(name);
    CHECK(adapter.published("counters/" + name, 0) == absent);
  }
  check_steady(adapter.rig);
}

TEST_CASE("mlx4 counts only traffic on an Ethernet port") {
  const std::string layer = GENERATE("Ethernet", "InfiniBand");
  Adapter adapter("mlx4_core");
  write_files(adapter.root, adapter.home, {{"ports/1/link_layer", layer}});
  CHECK(adapter.published("counters/port_xmit_data", 8) == 8);
  CHECK(adapter.published("counters/port_rcv_errors", 0) == (layer == "Ethernet" ? absent : 0));
}

TEST_CASE("a driver's 32-bit counter keeps growing across wraps and rescans") {
  const auto [driver, file] =
      GENERATE(table<std::string, std::string>({{"mlx5_core", "hw_counters/rx_write_requests"},
                                                {"mlx4_core", "hw_counters/rq_num_oos"},
                                                {"hfi1", "hw_counters/RxHdrOvr0,32"}}));
  Adapter adapter(driver);
  CHECK(adapter.published(file, range - 10) == range - 10);
  CHECK(adapter.published(file, 1'000'000'000) == range + 1'000'000'000);
  CHECK(adapter.published("counters/link_downed", 1) == 1);
  CHECK(adapter.published(file, range - 1) == 2 * range - 1);
  CHECK(adapter.published(file, 1000) == 2 * range + 1000);
  check_steady(adapter.rig);

  SECTION("but not across a reset") {
    CHECK(adapter.published(file, 5) == 5);
  }
  SECTION("nor across a reload of the driver") {
    adapter.published(file, range - 10);
    adapter.root.remove(adapter.home + "/ports");
    CHECK(adapter.published(file, 5) == 5);
  }
  SECTION("nor while it stays at its top") {
    adapter.published(file, range - 1);
    CHECK(adapter.published(file, range - 1) == absent);
  }
}

TEST_CASE("the fall of a driver's counter of 64 bits is no wrap") {
  const auto [driver, file] = GENERATE(table<std::string, std::string>(
      {{"mlx5_core", "hw_counters/np_cnp_sent"}, {"efa", "hw_counters/rx_bytes"}}));
  Adapter adapter(driver);
  CHECK(adapter.published(file, range - 10) == range - 10);
  CHECK(adapter.published(file, 5) == 5);
}

TEST_CASE("a counter that is stuck at its top is absent, and so has no rate, until it is reset") {
  const auto [file, top] = GENERATE(table<std::string, uint64_t>(
      {{"counters/port_xmit_data", range - 1}, {"counters/local_link_integrity_errors", 15}}));
  Adapter adapter("ib_qib");
  CHECK(adapter.published(file, top - 1) == top - 1);
  CHECK(adapter.published(file, top) == absent);
  CHECK(adapter.rig.sample()("ibp1s0:1", "saturated") == 1);
  CHECK(adapter.published(file, 0) == 0);
  CHECK(adapter.rig.sample()("ibp1s0:1", "saturated") == 0);
}

}  // namespace
}  // namespace tessera::test
