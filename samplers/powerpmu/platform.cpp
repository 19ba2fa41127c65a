#include "samplers/powerpmu/platform.hpp"

#include <sys/auxv.h>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/perf/pmu.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers::power {
namespace {

// Bits of AT_HWCAP2.
constexpr unsigned long arch_3_00 = 0x0080'0000;
constexpr unsigned long arch_3_1 = 0x0004'0000;

std::string auxiliary_text(unsigned long type) {
  return abi::or_empty(reinterpret_cast<const char*>(getauxval(type)));
}

/// Reads the PVR from a line such as "revision : 2.0 (pvr 0080 0200)".
std::optional<uint32_t> read_pvr(Context context) {
  KernelFile file(context.path("/proc/cpuinfo"));
  std::string_view text = file.try_read().value_or("");
  const size_t start = text.find("(pvr ");
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + 5);
  const auto version = perf::parse_value("0x" + std::string(take_until(text, ' ')));
  const auto revision = perf::parse_value("0x" + std::string(take_until(text, ')')));
  if (!version || !revision) return std::nullopt;
  return static_cast<uint32_t>(*version << 16 | *revision);
}

/// Reads the version from a release such as "5.14.0-427.el9.ppc64le".
std::optional<Release> read_release(Context context) {
  KernelFile file(context.path("/proc/sys/kernel/osrelease"));
  std::string_view text = file.try_read().value_or("");
  const auto first = to_number<unsigned>(take_until(text, '.'));
  const auto second = to_number<unsigned>(take_until(text, '.'));
  return first && second ? std::optional(Release(*first, *second)) : std::nullopt;
}

/// The driver that a kernel without caps/pmu_name would choose.
std::string driver_for(std::optional<uint32_t> pvr) {
  const uint32_t version = pvr.value_or(0) >> 16;
  if (version == 0x4e) return "POWER9";
  if (version == 0x80) return "POWER10";
  return version == 0x82 ? "Power11" : "unknown";
}

}  // namespace

Platform detect_platform(Context context) {
  const std::string processor = auxiliary_text(AT_PLATFORM);
  const unsigned long features = getauxval(AT_HWCAP2);
  if (!processor.starts_with("power") || (features & arch_3_00) == 0) {
    throw Unavailable("the processor (" + processor +
                      ") is not a POWER9, POWER10 or Power11; run this sampler only on those");
  }
  const auto pmu = perf::Pmu::find(context, "cpu");
  if (!pmu) {
    throw Unavailable("the kernel has no PMU driver; use one built with CONFIG_PPC_PERF_CTRS");
  }
  const std::string base = auxiliary_text(AT_BASE_PLATFORM);
  Platform platform{.pmu_name = pmu->attribute("caps/pmu_name"),
                    .pvr = read_pvr(context),
                    .isa_3_1 = (features & arch_3_1) != 0,
                    .compatibility_mode = !base.empty() && base != processor,
                    .kernel = read_release(context)};
  const std::string driver = platform.pmu_name.value_or(driver_for(platform.pvr));
  platform.power10_driver = driver == "POWER10" || driver == "Power11";
  if (!platform.power10_driver && driver != "POWER9") {
    throw Unavailable("the kernel's PMU driver (" + driver +
                      ") is not that of POWER9, POWER10 or Power11; use a kernel that knows this "
                      "processor");
  }
  return platform;
}

}  // namespace tessera::samplers::power
