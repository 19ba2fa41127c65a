// Work that may crash, hang or give up privileges is done by a short-lived companion program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace tessera {

struct CompanionAnswer {
  std::optional<std::string> bytes;
  bool has_crashed = false;  ///< Without an answer, it has otherwise hung.
};

/// Runs a companion with a Channel as its first inherited descriptor, sends it the question if
/// there is one, and kills it after its first message or 5 s. Throws if it cannot start.
CompanionAnswer ask_companion(const std::string& name, const std::vector<std::string>& arguments,
                              const std::string& question = "");

/// The companion's side. The first returns nothing if the asker has gone.
std::optional<std::string> read_question();
void give_answer(const std::string& bytes);

}  // namespace tessera
