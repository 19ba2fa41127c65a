// Running the worker as the configured user.
#pragma once

#include <string>

namespace tessera {

/// Makes a directory that is `user`'s alone, with the files in it. An empty user is this one.
void make_private_directory(const std::string& path, const std::string& user);

/// Lets `user` add files to a directory, but not touch those of others.
void share_directory(const std::string& path, const std::string& user);

/// Becomes `user` for good. Does nothing for an empty one.
void drop_privileges(const std::string& user);

}  // namespace tessera
