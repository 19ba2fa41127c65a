// Settings that the daemon's processes give themselves: CPUs, priority, descriptors and signals.
#pragma once

#include "core/config/config.hpp"

namespace tessera {

/// Sets this process's CPUs and priority, which all its children inherit.
void apply_scheduling(const ProcessConfig& config);

/// Opens /dev/null in place of a standard descriptor that is closed, so that no other file takes
/// its number and gets the log.
void occupy_standard_descriptors();

/// Asks the kernel to kill this process rather than a job, when memory runs out.
void yield_memory_to_jobs();

/// The worker and the hosts call this. A terminal or a service manager signals the whole group, but
/// the supervisor must stop them in order.
void ignore_stop_signals();

}  // namespace tessera
