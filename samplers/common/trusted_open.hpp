// Opening a path that ordinary users may be able to change, with more privilege than theirs.
#pragma once

#include <string>

#include <tessera/fd.hpp>

namespace tessera::samplers {

/// The errno for a path that open_trusted() refuses. Linux's open(2) never gives this one.
constexpr int untrusted_link = EMLINK;

/// As open(2), but a symbolic link that belongs neither to root nor to this process's user may
/// lead only to a file of the link's owner. It does not allocate. A failure sets errno.
Fd open_trusted(const std::string& path, int flags);

}  // namespace tessera::samplers
