// Numbers as people type them. Each parser throws UsageError with the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/clock.hpp"

namespace tessera {

/// Decimal, or hexadecimal after 0x.
int64_t parse_integer(std::string_view text);

bool parse_boolean(std::string_view text);

/// "1.5s", "100 ms", "1h30m". A unit is required.
Nanos parse_duration(std::string_view text);

/// "64MiB" and "64M" count in 1024s, "64MB" in 1000s. A bare number is bytes.
int64_t parse_size(std::string_view text);

std::string format_duration(Nanos duration);
std::string format_size(uint64_t bytes);

/// ISO 8601 in UTC, to the millisecond.
std::string format_time(Nanos since_1970);

}  // namespace tessera
