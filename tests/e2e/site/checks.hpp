// What the end-to-end tests include, and the checks that they share.
#pragma once

#include <csignal>

#include "core/base/files.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/e2e/site/stored.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {

inline Seqs trial_in_csv(const Daemon& daemon) {
  return trial_seqs(csv_lines(daemon.csv_folder(), "trial"));
}

inline Seqs trial_in_sqlite(const Daemon& daemon) {
  return trial_seqs(sql(daemon.database(), "SELECT * FROM trial"));
}

/// Requires `epochs` epochs, each with every seq from 1 exactly once, and `least` samples in all.
inline void require_whole(const Seqs& stored, size_t epochs, uint64_t least) {
  REQUIRE(stored.size() == epochs);
  uint64_t total = 0;
  for (const auto& [identity, seqs] : stored) {
    CAPTURE(identity, seqs.size(), seqs.front(), seqs.back());
    REQUIRE(bool{seqs == up_to(seqs.back())});
    total += seqs.size();
  }
  REQUIRE(total >= least);
}

/// Waits until a sink of `daemon` is well and has passed all that its journal holds now.
inline bool catches_up(const Daemon& daemon, const std::string& sink) {
  const Json::Value first = daemon.health("sinks", sink);
  const uint64_t goal = first["delivered"].asUInt64() + first["lag"].asUInt64();
  return eventually(
      [&] {
        const Json::Value now = daemon.health("sinks", sink);
        return now["state"] == "working" &&
               (now["lag"] == 0 || now["delivered"].asUInt64() >= goal);
      },
      60s);
}

/// Pauses a node's sampler, and returns its last seq.
inline uint64_t pause_sampler(const Daemon& node, const std::string& name) {
  REQUIRE(node.tessera({"ctl", "pause", name}).status == 0);
  return node.latest_seq(name);
}

inline bool reaches_state(const Daemon& daemon, const std::string& table, const std::string& row,
                          const std::string& state) {
  return eventually([&] { return daemon.health(table, row)["state"] == state; });
}

inline std::string option(const std::string& key, const std::string& value) {
  return "\"" + key + "\": \"" + value + "\",";
}

}  // namespace tessera::test
