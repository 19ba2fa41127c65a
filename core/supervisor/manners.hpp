// How the daemon's processes stay out of the way of jobs.
#pragma once

#include <string>

#include "core/config/config.hpp"

namespace tessera {

/// Sets this process's CPUs and priority, which all its children inherit.
void apply_scheduling(const ProcessConfig& config);

/// Makes a directory that is `user`'s alone, with the files in it. An empty user is this one.
void make_private_directory(const std::string& path, const std::string& user);

/// Lets `user` add files to a directory, but not touch those of others.
void share_directory(const std::string& path, const std::string& user);

/// Opens /dev/null in place of a standard descriptor that is closed, lest another file take its
/// number and get the log.
void occupy_standard_descriptors();

/// Asks the kernel to kill this process rather than a job, when memory runs out.
void yield_memory_to_jobs();

/// Becomes `user` for good. Does nothing for an empty one.
void drop_privileges(const std::string& user);

/// For the worker and the hosts. A terminal or a service manager signals the whole group, but the
/// supervisor must stop them in order.
void ignore_stop_signals();

}  // namespace tessera
