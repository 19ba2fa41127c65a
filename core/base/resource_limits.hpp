// The limits that ulimit or a service manager sets on a process.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace tessera {

/// Raises the limit on open files as far as it goes. Throws if that is too low for a daemon.
void claim_open_files();
uint64_t open_file_limit();
/// How many connections may be open, with enough descriptors left for the journal and the stores.
uint64_t connection_limit();

/// The error's message, and the limit behind it if one may be.
std::string explain_with_limits(const std::exception& error);

}  // namespace tessera
