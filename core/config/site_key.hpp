// The site key's file: 64 hexadecimal digits, which nobody but its owner may read.
#pragma once

#include <string>

namespace tessera {

/// Refuses to replace a file.
void write_new_key(const std::string& path);

/// The key's 32 bytes. Throws UsageError.
std::string read_key(const std::string& path);

/// The text of a file that only its owner may read. Throws UsageError.
std::string read_secret_file(const std::string& path);

}  // namespace tessera
