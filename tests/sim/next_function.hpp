// For a simulator that stands in front of a libc function, and passes on what is not its own.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>

#include <cerrno>
#include <cstdarg>

namespace tessera::sim {

/// The next definition of `name`: another simulator's, or libc's. Static, because "next" counts
/// from the library that calls dlsym(), and two simulators would otherwise share the first one's
/// copy.
template <class Function>
static Function* next_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

/// How a system call fails.
inline int refuse(int error) {
  errno = error;
  return -1;
}

/// The argument that open() takes after these flags, if it takes one.
inline mode_t open_mode(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

}  // namespace tessera::sim
