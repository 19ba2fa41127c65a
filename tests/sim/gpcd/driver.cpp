#undef _FORTIFY_SOURCE  // it would define open() inline
#include "tests/sim/gpcd/driver.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>

#include "tests/sim/next_function.hpp"
#include "tests/sim/stopped_clock.hpp"

namespace tessera::sim::gpcd {
namespace {

/// Large, and different for each address.
uint64_t starting_count(uint64_t address, unsigned bits) {
  return (address * 0x9e3779b97f4a7c15 >> (66 - bits)) + (1ULL << (bits - 2));
}

Register& add(Driver& driver, uint64_t address, unsigned bits, double per_second, bool is_tile) {
  return driver.registers[address] = {starting_count(address, bits), bits, 0, per_second, is_tile};
}

/// From 0.2 to 1: some tiles are busier than others.
double load_of(uint64_t tile) {
  return 0.2 + static_cast<double>(tile * 37 % 9) / 10;
}

void add_gemini(Driver& driver) {
  // At their peak, of twice the mean, the phits stay within a cable's 390 million a second.
  constexpr double static_rates[] = {130e6, 50e6, 5e6, 5e6, 120e6, 50e6};
  for (uint64_t tile = 0; tile < 48; ++tile) {
    const uint64_t page = 1 << 25 | tile / 8 << 17 | tile % 8 << 13 | 1 << 12;
    uint64_t address = page | 0x200;
    for (int channel = 0; channel < 2; ++channel) {
      for (int setup = 0; setup < 4; ++setup, address += 8) {
        add(driver, address, 64, 0, true).count = 0;
      }
      for (int count = 0; count < 5; ++count, address += 8) add(driver, address, 48, 0, true);
    }
    address = page | 0x380;
    for (const double rate : static_rates) {
      add(driver, address, 48, rate * load_of(tile), true);
      address += 8;
    }
  }
  constexpr std::pair<uint64_t, double> others[] = {
      {0x2140060, 1e6},  {0x5018018, 9e6},  {0x5018020, 20e6}, {0x5018038, 9e6}, {0x5018040, 41e6},
      {0x5800220, 30e6}, {0x5800228, 6e6},  {0x5800240, 11e6}, {0x5800248, 3e6}, {0x5980118, 35e6},
      {0x5e00140, 2e6},  {0x5e00160, 14e6}, {0x5e00180, 4e6},  {0x5e001c0, 8e6}};
  for (const auto& [address, rate] : others) add(driver, address, 48, rate, false);
}

void add_aries(Driver& driver) {
  for (uint64_t tile = 0; tile < 48; ++tile) {
    const uint64_t page = (8 + tile / 8) << 22 | tile % 8 << 19 | 0x8000;
    const bool processor = tile >= 40;
    const auto add_run = [&](uint64_t offset, uint64_t count, double rate) {
      for (uint64_t i = 0; i < count; ++i) {
        add(driver, page + offset + 8 * i, 64, rate * load_of(tile), true);
      }
    };
    add_run(0x200, processor ? 1 : 4, 40e6);
    add_run(0x220, processor ? 1 : 4, 20e6);
    add_run(0x2c0, 8, 4e6);
    add_run(0x310, processor ? 3 : 2, 70e6);
    add_run(processor ? 0x328 : 0x320, 1, 0);
    if (processor) {
      add_run(0x530, 2, 30e6);
    } else {
      add(driver, page + 0x560, 61, 30e6 * load_of(tile), true).upper = 3;
      add(driver, page + 0x568, 61, 20e6 * load_of(tile), true).upper = 6;
    }
  }
  add(driver, 0x5a005c8, 64, 50e6, false);
  add(driver, 0x0201748, 64, 50e6, false);
}

Driver make_driver(Chip chip) {
  Driver driver;
  (chip == Chip::gemini ? add_gemini : add_aries)(driver);
  return driver;
}

/// Null until it is first needed, since the clock is read before any constructor has run.
Driver* current = nullptr;

Driver& the_driver() {
  if (current == nullptr) {
    const char* chip = getenv("GPCD_SIM_CHIP");
    const bool aries = chip != nullptr && strcmp(chip, "aries") == 0;
    current = new Driver(make_driver(aries ? Chip::aries : Chip::gemini));
    current->old_numbers = getenv("GPCD_SIM_OLD") != nullptr;
  }
  return *current;
}

int violate(Driver& driver, const char* rule) {
  ++driver.violations;
  if (driver.now_ns) return refuse(EPERM);
  fprintf(stderr, "simulated gpcd: %s\n", rule);
  abort();
}

/// What a register has counted since boot. Its rate rises and falls in step with its neighbours'.
uint64_t drift(uint64_t address, const Register& source, double seconds) {
  const double phase = address >> 26 != 0 ? 0 : static_cast<double>(address >> 17);
  const double busy_seconds = seconds + 4 * (1 + std::sin(seconds / 5 + phase));
  return static_cast<uint64_t>(source.per_second * busy_seconds);
}

template <class Field>
Field field_at(const void* block, size_t offset) {
  Field field;
  memcpy(&field, static_cast<const char*>(block) + offset, sizeof(Field));
  return field;
}

int read_registers(Driver& driver, const void* block) {
  const auto count = field_at<uint32_t>(block, 0);
  if (field_at<uint32_t>(block, 4) != 0) return violate(driver, "nic_addr is not 0");
  const auto* addresses = reinterpret_cast<const uint64_t*>(field_at<uintptr_t>(block, 8));
  auto* values = reinterpret_cast<uint64_t*>(field_at<uintptr_t>(block, 16));

  driver.largest_batch = std::max(driver.largest_batch, count);
  if (count > 1552) return refuse(driver.bad_batch_error);
  for (uint32_t i = 0; i < count; ++i) {
    const auto found = driver.registers.find(addresses[i]);
    if (found == driver.registers.end()) return refuse(driver.bad_batch_error);
    if (driver.permission_level < (found->second.is_tile ? 2 : 1)) {
      return refuse(driver.permission_error);
    }
  }

  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  const double seconds = static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
  const uint32_t answered = driver.stops_short ? count / 2 : count;
  for (uint32_t i = 0; i < answered; ++i) {
    Register& source = driver.registers.at(addresses[i]);
    ++source.reads;
    Register seen = source;
    if (!driver.now_ns) seen.count += drift(addresses[i], source, seconds);
    values[i] = seen.value();
  }
  if (driver.now_ns) *driver.now_ns += driver.ns_per_request;
  return driver.returns_count ? static_cast<int>(answered) : 0;
}

int answer(Driver& driver, unsigned long request, const void* block) {
  ++driver.requests;
  if (request != 0x6701 && request != 0x1) return violate(driver, "a request is not a read");
  if ((request == 0x1) != driver.old_numbers) {
    ++driver.unknown_requests;
    return refuse(driver.unknown_request_error);
  }
  if (driver.interruptions > 0) {
    --driver.interruptions;
    return refuse(EINTR);
  }
  return read_registers(driver, block);
}

}  // namespace

void Driver::reset_counters() {
  for (auto& entry : registers) entry.second.count = 0;
}

Driver& install(Chip chip) {
  Driver& driver = the_driver() = make_driver(chip);
  driver.now_ns = 1'000'000'000'000;
  return driver;
}

}  // namespace tessera::sim::gpcd

using namespace tessera::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (struct stat status{}; fstat(fd, &status) == 0) {
    if (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 7)) {
      return gpcd::answer(gpcd::the_driver(), request, argument);
    }
    if (S_ISREG(status.st_mode) && request == 0x1) {
      return gpcd::violate(gpcd::the_driver(), "request 0x1 went to a regular file");
    }
  }
  static auto* const next = next_function<int(int, unsigned long, ...)>("ioctl");
  return next(fd, request, argument);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = open_mode(flags, rest);
  va_end(rest);
  if (const gpcd::Driver* driver = gpcd::current;
      driver != nullptr && std::string_view(path).ends_with("/gpcd0")) {
    if (driver->open_error != 0) return refuse(driver->open_error);
    if (!driver->opens_for_writing && (flags & O_ACCMODE) != O_RDONLY) return refuse(EACCES);
  }
  static auto* const next = next_function<int(const char*, int, ...)>("open");
  return next(path, flags, mode);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return read_clock(clock, time, gpcd::current != nullptr ? gpcd::current->now_ns : std::nullopt);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
