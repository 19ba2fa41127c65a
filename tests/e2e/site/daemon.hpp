#pragma once

#include <json/value.h>

#include <optional>

#include "tests/support/program.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

/// A real tesserad, with its configuration and state in a folder of `site`.
class Daemon {
 public:
  /// It has the site's key, which is made if it is missing.
  Daemon(const Scratch& site, std::string name);
  ~Daemon();

  /// tesserad.json, written at each start() and reload().
  Json::Value config;
  /// Whether to print its log at the end. CTest shows that only for a test that fails, and fails a
  /// test if it holds a sanitizer's report.
  bool show_log = true;
  /// Whether it only makes load, for which the daemon that is built with TSan is too slow.
  bool needs_speed = false;
  /// A command that goes before tesserad's, and execs it.
  Words wrapper;

  /// Each returns this, for the next.
  Daemon& listen();
  Daemon& forward(const Words& to, const std::string& timeout = "20s");
  Daemon& store(const std::string& plugin);
  /// `keys` is the inside of the plugin file's object.
  Daemon& sampler(const std::string& name, const std::string& keys);
  /// `options` is the inside of that object, and `keys` are further keys.
  Daemon& trial(const std::string& name, const std::string& interval,
                const std::string& options = "", const std::string& keys = "");
  /// Returns once it answers.
  Daemon& start(const Words& environment = {});

  void write_config() const;
  /// SIGTERM. Throws unless it exits with 0 within 10 s.
  void stop();
  /// SIGKILL to the supervisor.
  void kill();

  std::string path(const std::string& relative = "") const {
    return site_ / (name_ + "/" + relative);
  }
  std::string address() const { return config["listen"].asString(); }
  std::string database() const { return path("out/metrics.db"); }
  std::string csv_folder() const { return path("csv"); }
  /// All that it has logged, over every start.
  std::string log() const;

  pid_t pid() const { return process_->pid(); }
  /// Its children whose command lines hold `text`.
  std::vector<pid_t> children(const std::string& text = "tessera-") const;

  /// `tessera ARGUMENTS --config ...`.
  Outcome tessera(Words arguments) const;
  Outcome reload() const;
  /// The latest sample of a set, or null.
  Json::Value latest(const std::string& set) const;
  uint64_t latest_seq(const std::string& set) const { return latest(set)["seq"].asUInt64(); }
  /// A row of the health set tessera_TABLE, or its own values. Null if there is none.
  Json::Value health(const std::string& table, const std::string& row = "") const;

  /// Waits until the set has that many more samples, in whatever epoch. False if not in time.
  bool takes_samples(const std::string& set, uint64_t count) const;

 private:
  const Scratch& site_;
  std::string name_;
  std::optional<Process> process_;
  std::string earlier_log_;
};

/// The path of a program that is on PATH, or in /usr/sbin.
std::optional<std::string> find_program(const std::string& name);

/// Whether a process exists and is no zombie.
bool is_alive(pid_t pid);
/// A line of /proc/PID/status, without its key.
std::string process_status(pid_t pid, const std::string& key);

size_t count_of(const std::string& text, const std::string& part);

/// Gives this process mounts of its own. False where that is not allowed.
bool enter_private_mounts();

/// Whether to run at full length, as `scripts/test --full` asks.
bool full_run();

}  // namespace tessera::test
