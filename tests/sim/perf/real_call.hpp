#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdarg>

namespace tessera::test::perf_sim {

/// The function that an interposed one hides.
template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

using SyscallArguments = std::array<long, 6>;

/// Like libc, takes six words however many were passed. They may lie past the caller's frame.
[[gnu::no_sanitize_address]] inline SyscallArguments syscall_arguments(va_list list) {
  SyscallArguments words{};
  for (long& word : words) word = va_arg(list, long);
  return words;
}

inline long real_syscall(long number, const SyscallArguments& words) {
  static auto* const call = real<long(long, ...)>("syscall");
  return call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

}  // namespace tessera::test::perf_sim
