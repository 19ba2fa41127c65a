#pragma once

#include <chrono>
#include <ctime>

namespace tessera {

using Nanos = std::chrono::nanoseconds;
using namespace std::chrono_literals;

inline Nanos read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Nanos(now.tv_nsec);
}

/// Since 1970. It can step either way, so it stamps and aligns samples but times nothing.
inline Nanos wall_now() {
  return read_clock(CLOCK_REALTIME);
}

/// Since boot, and the same in every process.
inline Nanos steady_now() {
  return read_clock(CLOCK_MONOTONIC);
}

inline timespec to_timespec(Nanos time) {
  return {time / 1s, (time % 1s).count()};
}

inline double to_seconds(Nanos time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace tessera
