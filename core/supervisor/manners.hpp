// How the daemon's processes behave towards jobs, terminals and service managers.
#pragma once

#include "core/config/config.hpp"

namespace tessera {

/// Sets this process's CPUs and priority, which all its children inherit.
void apply_scheduling(const ProcessConfig& config);

/// Opens /dev/null in place of a standard descriptor that is closed, lest another file take its
/// number and get the log.
void occupy_standard_descriptors();

/// Asks the kernel to kill this process rather than a job, when memory runs out.
void yield_memory_to_jobs();

/// For the worker and the hosts. A terminal or a service manager signals the whole group, but the
/// supervisor must stop them in order.
void ignore_stop_signals();

}  // namespace tessera
