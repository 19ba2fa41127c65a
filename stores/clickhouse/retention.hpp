#pragma once

#include <chrono>

#include <tessera/context.hpp>

#include "stores/clickhouse/cluster.hpp"

namespace tessera::clickhouse {

/// Drops days that are wholly older than `max_age`, a few in one call. Returns whether it is done.
/// A day that a server will not drop is reported as a warning.
bool drop_old_days(Cluster& cluster, std::chrono::nanoseconds max_age, Context context);

}  // namespace tessera::clickhouse
