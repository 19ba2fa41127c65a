// The key `ldms` of tesserad.json and of plugin files (tesserad.json(5)).
#pragma once

#include "core/config/config.hpp"

namespace tessera::ldms {

struct Auth {
  std::string method;  ///< none, ovis or munge
  std::string secret;
  std::string munge_socket;  ///< Empty for munged's default.
};

struct Listener {
  Endpoint endpoint;
  Auth auth;
};

/// Who may read the served sets. Only munge tells who a reader is; the others count as root.
struct Access {
  std::optional<uint32_t> uid;  ///< By default the worker's own.
  std::optional<uint32_t> gid;
  uint32_t perm = 0440;
};

struct Pull {
  std::vector<Endpoint> from;
  Auth auth;
  Nanos interval = 1s;
  Nanos offset{};
  Nanos reconnect = 10s;
  std::vector<std::string> instances;  ///< Patterns. A set must match one of either list, if any.
  std::vector<std::string> schemas;
};

/// A sampler that publishes under a stock layout.
struct LayoutChoice {
  std::string instance;
  std::string layout;
  std::string schema;
  std::vector<std::string> rows;  ///< Those that become columns, in order. Empty for all.
  uint32_t cpus = 0;              ///< The length of arrays by CPU. 0 for as many as were seen.
};

struct Settings {
  std::vector<Listener> listeners;
  Access access;
  std::vector<Pull> pulls;
  std::vector<LayoutChoice> layouts;
};

/// Reads the configuration's ldms_items, and puts the result into its ports and its pipeline.
/// Throws UsageError.
Settings configure(Config& config, const std::string& directory);

inline auto members(Auth& x) {
  return std::tie(x.method, x.secret, x.munge_socket);
}
inline auto members(Listener& x) {
  return std::tie(x.endpoint, x.auth);
}
inline auto members(Access& x) {
  return std::tie(x.uid, x.gid, x.perm);
}
inline auto members(Pull& x) {
  return std::tie(x.from, x.auth, x.interval, x.offset, x.reconnect, x.instances, x.schemas);
}
inline auto members(LayoutChoice& x) {
  return std::tie(x.instance, x.layout, x.schema, x.rows, x.cpus);
}
inline auto members(Settings& x) {
  return std::tie(x.listeners, x.access, x.pulls, x.layouts);
}

}  // namespace tessera::ldms
