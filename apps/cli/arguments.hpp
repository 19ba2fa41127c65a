// Command lines and exit statuses, alike for every program.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace tessera::cli {

using Words = std::vector<std::string>;

struct Flag {
  std::string name;        ///< "config", or "long,l" to add a short form.
  std::string value_name;  ///< Empty for a switch.
  std::string help;
  std::string fallback;
  bool repeats = false;
};

struct Syntax {
  std::string usage;  ///< Such as "tessera keygen FILE".
  std::string description;
  std::vector<Flag> flags;
  size_t least_operands = 0;
  size_t most_operands = 0;
};

class Arguments {
 public:
  /// Throws UsageError. Answers --help and --version itself, and ends the program through run().
  Arguments(const Syntax& syntax, const Words& words);

  const Words& operands() const { return operands_; }

  /// Whether the flag was given or has a default.
  bool has(const std::string& flag) const { return values_.contains(flag); }
  const std::string& text(const std::string& flag) const;
  Words all(const std::string& flag) const { return has(flag) ? values_.at(flag) : Words(); }

  /// parse(text(flag)), naming the flag in the UsageError.
  template <class Parse>
  auto parsed(const std::string& flag, Parse parse) const {
    const std::string& typed = text(flag);
    try {
      return parse(typed);
    } catch (const UsageError& cause) {
      fail<UsageError>("--{}: {}", flag, cause.what());
    }
  }

 private:
  std::map<std::string, Words> values_;
  Words operands_;
};

/// The body of main(): returns what `command` does, or reports what it throws and returns 2 for a
/// UsageError and 1 for any other.
int run(const char* program, int argc, char** argv,
        const std::function<int(const Words&)>& command);

/// Writes to standard output. Throws if that fails, so that a full disk is not taken for success.
void print(std::string_view text);
void flush_output();

}  // namespace tessera::cli
