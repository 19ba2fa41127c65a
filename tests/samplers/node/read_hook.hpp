// Lets a test act between two reads that a plugin makes.
#pragma once

#include <functional>

namespace tessera::test {

/// Runs `action` once, just after this process's next pread(2) that gives data.
void after_next_read(std::function<void()> action);

}  // namespace tessera::test
