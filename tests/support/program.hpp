// Running the shipped programs, and waiting for what they do.
#pragma once

#include <json/value.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tessera/fd.hpp>

#include "core/base/clock.hpp"

namespace tessera::test {

using Words = std::vector<std::string>;

/// Polls until `condition` holds, and returns false if it does not in time.
bool eventually(const std::function<bool()>& condition, Nanos patience = 30s);

/// The variable that preloads these libraries of tests/lib, named without "lib" and ".so".
std::string preload(const Words& libraries);

Json::Value parse_json(const std::string& text);
std::vector<Json::Value> parse_json_lines(const std::string& text);

struct Outcome {
  int status = 0;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// A child process, killed when this is destroyed or the test dies.
class Process {
 public:
  /// `environment` holds VAR=VALUE words to add. A bare program name is looked up in PATH.
  explicit Process(const Words& command, const Words& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);
  /// What it has written so far.
  std::string out() const;
  std::string err() const;
  /// Waits for its end. Throws if that does not come in time.
  Outcome wait(Nanos patience = 60s);

 private:
  Fd out_;
  Fd err_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

Outcome run(const Words& command, const Words& environment = {});
Outcome run_tessera(const Words& arguments, const Words& environment = {});

}  // namespace tessera::test
