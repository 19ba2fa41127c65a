#pragma once

#include <vector>

#include "core/model/sample.hpp"

namespace tessera::query {

/// Prints a line for each sample, or for each of its rows. Lines are aligned a page at a time, and
/// each page has a heading.
class TablePrinter {
 public:
  void print(Sample sample);
  /// Prints what is held back.
  void end_page();

 private:
  std::vector<Sample> page_;
  size_t lines_ = 0;
};

}  // namespace tessera::query
