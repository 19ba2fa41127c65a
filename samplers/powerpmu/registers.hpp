// The PMU registers of POWER9 and POWER10, as a perf sample holds them. Bit 0 is the least
// significant; IBM's manuals count from the other end.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace tessera::samplers::power {

/// The numbers of their bits in sample_regs_intr.
enum class Register : uint8_t {
  msr = 33,
  mmcra = 44,
  mmcr0 = 45,
  mmcr1 = 46,
  mmcr2 = 47,
  mmcr3 = 48,
};

constexpr const char* name_of(Register which) {
  constexpr const char* names[] = {"MMCRA", "MMCR0", "MMCR1", "MMCR2", "MMCR3"};
  if (which == Register::msr) return "MSR";
  return names[static_cast<int>(which) - static_cast<int>(Register::mmcra)];
}

/// The mask has only the registers that the checks read. A driver refuses a mask with any register
/// that it lacks, and the counters, SDAR and SIAR came in later kernels than the MMCRs. POWER9 has
/// no MMCR3.
constexpr uint64_t register_mask(bool isa_3_1) {
  const auto bit = [](Register which) { return uint64_t{1} << static_cast<int>(which); };
  return bit(Register::msr) | bit(Register::mmcra) | bit(Register::mmcr0) | bit(Register::mmcr1) |
         bit(Register::mmcr2) | (isa_3_1 ? bit(Register::mmcr3) : 0);
}

struct Registers {
  std::array<uint64_t, 64> by_number{};

  uint64_t& operator[](Register which) { return by_number[static_cast<size_t>(which)]; }
  uint64_t operator[](Register which) const { return by_number[static_cast<size_t>(which)]; }
};

/// Some bits of one register, with a value for them.
struct Pattern {
  Register which = Register::mmcra;
  uint64_t mask = 0;
  uint64_t value = 0;

  constexpr Pattern operator|(Pattern other) const {
    return {which, mask | other.mask, value | other.value};
  }
  bool matches(const Registers& registers) const { return (registers[which] & mask) == value; }
};

struct BitField {
  Register which;
  int shift;
  int width = 1;

  constexpr uint64_t mask() const { return ((uint64_t{1} << width) - 1) << shift; }
  constexpr Pattern is(uint64_t value) const { return {which, mask(), value << shift}; }
  uint64_t in(const Registers& registers) const { return (registers[which] & mask()) >> shift; }
};

namespace msr {
constexpr BitField hypervisor{Register::msr, 60};
}  // namespace msr

namespace mmcra {
constexpr BitField sample_enable{Register::mmcra, 0};
constexpr BitField sample_mode{Register::mmcra, 1, 2};
constexpr BitField eligibility{Register::mmcra, 4, 3};
constexpr BitField thresh_stop{Register::mmcra, 8, 4};
constexpr BitField thresh_start{Register::mmcra, 12, 4};
constexpr BitField thresh_select{Register::mmcra, 16, 3};
constexpr BitField ifm{Register::mmcra, 30, 2};  ///< The branch filter.
constexpr BitField bhrb_disable{Register::mmcra, 37};
constexpr BitField sdar_mode{Register::mmcra, 42, 2};
constexpr BitField thresh_cmp(bool isa_3_1) {
  return {Register::mmcra, 45, isa_3_1 ? 11 : 10};
}
}  // namespace mmcra

namespace mmcr0 {
constexpr BitField fc56{Register::mmcr0, 4};    ///< PMC5 and PMC6 are frozen.
constexpr BitField pmao{Register::mmcr0, 7};    ///< An alert has occurred.
constexpr BitField c56run{Register::mmcr0, 8};  ///< PMC5 and PMC6 ignore the run latch.
constexpr BitField pmccext{Register::mmcr0, 9};
constexpr BitField pmcjce{Register::mmcr0, 14};  ///< One of PMC2 to PMC6 is in use.
constexpr BitField pmc1ce{Register::mmcr0, 15};
/// Alerts are enabled. The kernel's selftest reads bit 27, which is FCM0.
constexpr BitField pmae{Register::mmcr0, 26};
}  // namespace mmcr0

// Counters are numbered from 1. Only the first four are programmable.
namespace mmcr1 {
constexpr BitField cache_select{Register::mmcr1, 46, 2};
constexpr BitField selector(int pmc) {
  return {Register::mmcr1, 32 - 8 * pmc, 8};
}
constexpr BitField combine(int pmc) {
  return {Register::mmcr1, 40 - 2 * pmc, 2};
}
constexpr BitField unit(int pmc) {
  return {Register::mmcr1, 64 - 4 * pmc, 4};
}
}  // namespace mmcr1

namespace mmcr2 {
constexpr BitField l2l3_select{Register::mmcr2, 3, 5};
constexpr BitField freeze_in_supervisor(int pmc) {
  return {Register::mmcr2, 72 - 9 * pmc};
}
constexpr BitField freeze_in_hypervisor(int pmc) {
  return {Register::mmcr2, 66 - 9 * pmc};
}
}  // namespace mmcr2

namespace mmcr3 {
constexpr BitField source(int pmc) {
  return {Register::mmcr3, 64 - 15 * pmc, 15};
}
}  // namespace mmcr3

/// POWER10 holds a threshold as a mantissa of 8 bits, below an exponent of base 4.
constexpr uint64_t encode_threshold(uint64_t value) {
  uint64_t mantissa = std::min<uint64_t>(value, 261'120);
  uint64_t exponent = 0;
  for (; mantissa > 255; mantissa /= 4) ++exponent;
  return exponent << 8 | mantissa;
}

}  // namespace tessera::samplers::power
