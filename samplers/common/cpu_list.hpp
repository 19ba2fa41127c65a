// The kernel's files that list CPUs, and the labels of CPUs' rows.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <tessera/cpu_list.hpp>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {

/// The label of a CPU's row.
inline std::string cpu_label(int cpu) {
  return "cpu" + std::to_string(cpu);
}

constexpr std::string_view online_cpus_file = "/sys/devices/system/cpu/online";

/// Follows a file that holds a CPU list. It is empty until the first refresh().
class CpuListFile {
 public:
  explicit CpuListFile(std::string path) : file_(std::move(path)) {}

  /// Reads the file again, and returns whether it has changed. Allocates only then.
  bool refresh() {
    const std::string_view text = file_.read();
    if (text == text_) return false;
    auto parsed = parse_cpu_list(text);
    if (!parsed) throw std::runtime_error(file_.path() + " does not hold a list of CPUs");
    cpus_ = std::move(*parsed);
    text_ = text;
    return true;
  }

  const std::vector<int>& cpus() const { return cpus_; }
  bool contains(int cpu) const { return std::binary_search(cpus_.begin(), cpus_.end(), cpu); }
  const std::string& path() const { return file_.path(); }

 private:
  KernelFile file_;
  std::string text_;
  std::vector<int> cpus_;
};

}  // namespace tessera::samplers
