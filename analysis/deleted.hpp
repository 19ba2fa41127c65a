// What to do about a question that reaches back to data which a store has deleted.
#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// `gone` are the parts of `asked` in which `what` is deleted, and `advice` says what is left.
/// Throws if the user named a start that reaches back to them. Otherwise the answer holds what
/// there is, and this returns the note to give with it, if any.
std::optional<std::string> check_deleted(const std::vector<Period>& gone, Period asked,
                                         std::string_view what, std::string_view advice);

/// The same for a store's raw samples.
std::optional<std::string> check_raw_samples(Reader& store, Period asked);

}  // namespace tessera::analysis
