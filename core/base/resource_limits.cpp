#include "core/base/resource_limits.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <system_error>

#include "core/base/error.hpp"
#include "core/base/process.hpp"
#include "core/base/units.hpp"

namespace tessera {
namespace {

constexpr uint64_t least_open_files = 64;

template <class Resource>
rlim_t limit_on(Resource resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

void claim_open_files() {
  raise_open_file_limit();
  if (open_file_limit() < least_open_files) {
    fail("ulimit -n allows {} open files, and the daemon needs at least {}", open_file_limit(),
         least_open_files);
  }
}

uint64_t connection_limit() {
  return open_file_limit() -
         std::clamp<uint64_t>(open_file_limit() / 4, least_open_files * 3 / 4, 1024);
}

uint64_t open_file_limit() {
  return limit_on(RLIMIT_NOFILE);
}

std::string explain_with_limits(const std::exception& error) {
  const bool is_bad_alloc = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  const auto* failure = dynamic_cast<const std::system_error*>(&error);
  const int code = is_bad_alloc ? ENOMEM : failure != nullptr ? failure->code().value() : 0;
  std::string text = is_bad_alloc ? "out of memory" : error.what();
  if (code == EMFILE) text += fmt::format("; ulimit -n allows {} open files", open_file_limit());
  // A thread that cannot have its stack gives EAGAIN.
  if (code == ENOMEM || code == EAGAIN) {
    if (const rlim_t bytes = limit_on(RLIMIT_AS); bytes != RLIM_INFINITY)
      text += fmt::format("; ulimit -v allows {} of address space", format_size(bytes));
    if (const rlim_t bytes = limit_on(RLIMIT_DATA); bytes != RLIM_INFINITY)
      text += fmt::format("; ulimit -d allows {} of data", format_size(bytes));
  }
  if (const rlim_t count = limit_on(RLIMIT_NPROC); code == EAGAIN && count < 1024)
    text += fmt::format("; ulimit -u allows {} processes and threads", count);
  if (const rlim_t bytes = limit_on(RLIMIT_FSIZE); code == EFBIG && bytes != RLIM_INFINITY)
    text += fmt::format("; ulimit -f allows files of {}", format_size(bytes));
  return text;
}

}  // namespace tessera
