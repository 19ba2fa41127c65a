// The metric `hardware` of netdev and diskstats, on trees that are linked as sysfs is.
#include <filesystem>

#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

namespace fs = std::filesystem;

/// The devices of one class in sysfs, and their lines in the sampler's file.
class Devices {
 public:
  Devices(std::string plugin, std::string sysfs_class)
      : plugin_(std::move(plugin)), class_("sys/class/" + std::move(sysfs_class) + "/") {}

  void add_port(const std::string& name) {
    add(name, "pci0/" + name);
    link(class_ + name + "/device", "sys/devices/pci0");
  }

  void add_virtual(const std::string& name, const Words& lower = {}) {
    add(name, "virtual/" + name);
    for (const std::string& device : lower) stack(name, device);
  }

  void add_partition(const std::string& name, const std::string& disk) {
    add(name, fs::relative(root_ / (class_ + disk), root_ / "sys/devices") / name);
    write(name, "partition", "1");
  }

  void stack(const std::string& upper, const std::string& lower) {
    link(class_ + upper + (plugin_ == "netdev" ? "/lower_" : "/slaves/") + lower, class_ + lower);
  }

  void enslave(const std::string& master, const std::string& port) {
    stack(master, port);
    link(class_ + port + "/master", class_ + master);
  }

  void write(const std::string& name, const std::string& file, const std::string& content) {
    root_.write(class_ + name + "/" + file, content + "\n");
  }

  /// Gives the device a line, whether sysfs has it or not.
  void count(std::string name, int traffic) {
    std::replace(name.begin(), name.end(), '!', '/');
    traffic_[name] = traffic;
  }

  SamplerRig& rig() {
    std::string lines;
    for (const auto& [name, traffic] : traffic_) {
      lines += plugin_ == "netdev" ? name + ": " : "8 0 " + name + " ";
      lines += std::to_string(traffic) + " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
    }
    root_.write(plugin_ == "netdev" ? "proc/net/dev" : "proc/diskstats", lines);
    return rig_ ? *rig_ : rig_.emplace(plugin_, root_.path());
  }

  Value hardware(const std::string& row) { return rig().sample()(row, "hardware"); }

 private:
  void add(const std::string& name, const std::string& home) {
    fs::create_directories(root_ / ("sys/devices/" + home));
    link(class_ + name, "sys/devices/" + home);
    count(name, 0);
  }

  void link(const std::string& from, const std::string& to) {
    fs::create_directories(fs::path(root_ / from).parent_path());
    fs::create_directory_symlink(root_ / to, root_ / from);
  }

  const Scratch root_;
  std::string plugin_;
  std::string class_;
  std::map<std::string, int> traffic_;
  std::optional<SamplerRig> rig_;
};

TEST_CASE("netdev names the ports under each interface") {
  Devices net("netdev", "net");
  for (const char* name : {"eth1", "eth0", "ib0"}) net.add_port(name);
  for (const char* name : {"lo", "veth0", "bond0", "ib0.8001"}) net.add_virtual(name);
  for (const char* name : {"eth1", "eth0"}) net.enslave("bond0", name);
  net.add_virtual("bond0.100", {"bond0"});
  net.add_virtual("docker0", {"veth0"});
  net.add_virtual("br0", {"veth0", "bond0.100"});
  net.write("lo", "type", "772");
  net.write("ib0.8001", "type", "32");
  net.add_virtual("bond1", {"ib0"});
  net.write("bond1", "type", "32");
  net.count("unknown0", 1);

  for (const char* name : {"eth0", "eth1", "ib0", "ib0.8001"}) CHECK(net.hardware(name) == name);
  for (const char* name : {"bond0", "bond0.100", "br0"}) CHECK(net.hardware(name) == "eth0,eth1");
  for (const char* name : {"lo", "veth0", "docker0"}) CHECK(net.hardware(name) == "none");
  CHECK(net.hardware("bond1") == "ib0");
  CHECK(net.hardware("unknown0") == absent);
  check_steady(net.rig());
}

TEST_CASE("of two stacked interfaces with devices, the one that counts all is the hardware") {
  Devices net("netdev", "net");
  for (const char* name : {"netvsc0", "vf0", "conduit0", "lan1"}) net.add_port(name);
  net.enslave("netvsc0", "vf0");
  net.stack("lan1", "conduit0");
  net.add_virtual("vlan7", {"netvsc0"});
  for (const char* name : {"netvsc0", "vf0", "vlan7"}) CHECK(net.hardware(name) == "netvsc0");
  for (const char* name : {"conduit0", "lan1"}) CHECK(net.hardware(name) == "conduit0");
}

TEST_CASE("diskstats names the disks under each device") {
  Devices block("diskstats", "block");
  for (const char* name : {"sda", "sdb", "cciss!c0d0"}) block.add_port(name);
  for (const char* name : {"loop0", "zram0"}) block.add_virtual(name);
  block.add_partition("sda1", "sda");
  block.add_partition("sda2", "sda");
  block.add_partition("cciss!c0d0p1", "cciss!c0d0");
  block.add_partition("loop0p1", "loop0");
  block.add_virtual("md0", {"sda1", "sdb"});
  block.add_partition("md0p1", "md0");
  block.add_virtual("dm-0", {"md0p1", "sda2"});
  block.add_virtual("dm-1", {"sdb", "gone"});

  for (const char* name : {"sda", "sda1"}) CHECK(block.hardware(name) == "sda");
  for (const char* name : {"md0", "md0p1", "dm-0"}) CHECK(block.hardware(name) == "sda,sdb");
  for (const char* name : {"loop0", "loop0p1", "zram0"}) CHECK(block.hardware(name) == "none");
  CHECK(block.hardware("cciss/c0d0p1") == "cciss/c0d0");
  CHECK(block.hardware("dm-1") == absent);
  check_steady(block.rig());
}

TEST_CASE("the hardware of an NVMe multipath device is its paths") {
  Devices block("diskstats", "block");
  const Words own = {"nvme1c1n1", "nvme1c2n1", "nvme1c1n11", "nvme11c3n1", "nvme0n1"};
  for (const std::string& name : own) block.add_port(name);
  block.add_port("nvme1n1");  // Its device is the subsystem.
  block.add_partition("nvme1n1p1", "nvme1n1");
  for (const std::string& name : own) CHECK(block.hardware(name) == name);
  CHECK(block.hardware("nvme1n1") == "nvme1c1n1,nvme1c2n1");
  CHECK(block.hardware("nvme1n1p1") == "nvme1c1n1,nvme1c2n1");
}

TEST_CASE("a long list of hardware is cut after a whole name") {
  Devices block("diskstats", "block");
  block.add_virtual("md0");
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    block.add_port({'s', 'd', 'a', letter});
    block.stack("md0", {'s', 'd', 'a', letter});
  }
  CHECK(block.hardware("md0") ==
        "sdaa,sdab,sdac,sdad,sdae,sdaf,sdag,sdah,sdai,sdaj,sdak,sdal,sdam");
}

TEST_CASE("hardware is looked up again for a new row, and for a row's first traffic") {
  const bool is_net = GENERATE(true, false);
  Devices devices(is_net ? "netdev" : "diskstats", is_net ? "net" : "block");
  devices.add_port("port0");
  devices.add_virtual("upper");
  CHECK(devices.hardware("upper") == "none");
  devices.stack("upper", "port0");
  devices.count("upper", 1);
  CHECK(devices.hardware("upper") == "port0");
  devices.add_port("port1");
  devices.stack("upper", "port1");
  CHECK(devices.hardware("upper") == "port0,port1");
}

TEST_CASE("this kernel's loopback interface has no hardware") {
  if (!fs::exists("/sys/class/net/lo")) SKIP_TEST("this machine has no source for netdev in /sys");
  CHECK(SamplerRig("netdev", "/").sample()("lo", "hardware") == "none");
}

}  // namespace
}  // namespace tessera::test
