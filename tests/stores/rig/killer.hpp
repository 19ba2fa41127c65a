#pragma once

#include <cstdint>
#include <functional>

namespace tessera::test {

enum class End : uint8_t { killed, finished, untraceable };

/// Runs `action` in a child, which gets SIGKILL after that many system calls. Throws if it fails.
End kill_after_calls(int calls, const std::function<void()>& action);

}  // namespace tessera::test
