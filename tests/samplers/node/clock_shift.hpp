// Moves the steady clocks that this process and its plugins see, so that no test need wait.
#pragma once

namespace tessera::test {

void pass_awake(int seconds);
/// As in a suspend: CLOCK_BOOTTIME runs, and CLOCK_MONOTONIC does not.
void pass_asleep(int seconds);

}  // namespace tessera::test
