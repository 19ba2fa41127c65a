#pragma once

#include <string_view>

#include "core/base/clock.hpp"

namespace tessera::analysis {

/// A moment as people type it: "10m" or "10m ago", "now", "today", "yesterday", "14:30",
/// "2026-12-25", "2026-12-25T14:30:00.5+01:00", or seconds since 1970. Without a zone it is local
/// time. Throws UsageError, also for a local time that happens twice or never.
Nanos parse_time(std::string_view typed, Nanos now);

}  // namespace tessera::analysis
