// What the cases that run inside a guest have in common. They take CPUs offline and change sysctls.
#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <source_location>
#include <sstream>
#include <string>
#include <vector>

#include <tessera/fd.hpp>

#include "tests/support/sampler_rig.hpp"

namespace tessera::test {

using Action = std::function<void()>;
using Place = std::source_location;

/// Runs one case on CPU 0, and prints its result line. It fails by throwing.
void run_case(const std::string& name, const Action& body);

struct CheckFailed : std::runtime_error {
  using runtime_error::runtime_error;
};

void require(bool condition, const std::string& otherwise, Place place = Place::current());
void require_equal(const Value& actual, const Value& wanted, Place place = Place::current());
void require_text(const std::string& whole, const std::string& part,
                  Place place = Place::current());
/// Shows that a check can fail: `check` must throw CheckFailed.
void require_unmet(const Action& check, Place place = Place::current());

struct Output {
  int status;
  std::string text;  ///< Standard output and error together.
};

Output shell(const std::string& command);
/// `tessera sample ARGUMENTS` must exit with `status`, and say only one line, which holds `part`.
void require_refusal(const std::string& arguments, int status, const std::string& part);

/// Runs `action` while tamper.cpp falsifies the PMU's answers as asked.
void tampered(const std::string& order, const Action& action);
void as_ordinary_user(const Action& action);
void write_setting(const std::string& path, const std::string& value);
void move_to_cpu(int cpu);
/// Runs at least twice that many instructions; on arm64, exactly so many and a fixed few more.
void spin(uint64_t iterations);

/// Opens an event on CPU 0, as another program would.
Fd open_on_cpu0(perf_event_attr attr);

/// Prints a sample's time, which in a guest is its instructions, the kernel's included.
void note_cost(const std::string& plugin);

/// `metrics` are counters in the rows of the plugin's main set.
void run_totals_cases(const std::string& plugin, const std::vector<std::string>& metrics);
void run_monotonic_cases();

/// Runs a guest's cases. Each architecture's file adds its own guests.
using Guests = std::map<std::string, Action>;
bool add_guests(const Guests& guests);

}  // namespace tessera::test
