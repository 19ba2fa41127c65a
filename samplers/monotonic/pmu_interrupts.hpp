#pragma once

#include <optional>
#include <vector>

#include <tessera/context.hpp>

#include "samplers/common/kernel_file.hpp"

namespace tessera::samplers {

/// Each CPU's PMU interrupts since boot, from /proc/interrupts, extended from 32 bits to 64.
class PmuInterrupts {
 public:
  explicit PmuInterrupts(Context context) : file_(context.path("/proc/interrupts")) {}

  void update();
  /// Returns nothing unless the last update found a count for this CPU.
  std::optional<uint64_t> total(int cpu) const;

 private:
  struct Column {
    int cpu;
    uint32_t count = 0;
  };
  struct Cpu {
    std::optional<uint32_t> last;
    uint64_t total = 0;
    bool fresh = false;
  };

  bool read_columns(std::string_view content);
  bool add_row(std::string_view counts);

  KernelFile file_;
  bool offered_ = true;  ///< The file is costly, so it is left alone once it proves to have no row.
  std::vector<Column> columns_;
  std::vector<Cpu> cpus_;  ///< By CPU number.
};

}  // namespace tessera::samplers
