#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

/// Host names in Slurm's notation, such as "login1,nid[00001-00512,00600],r[1-4]n[01-32]".
/// Matching never expands the list, so its length does not matter.
class HostList {
 public:
  /// Throws UsageError.
  explicit HostList(std::string_view text);

  bool contains(std::string_view host) const;

  /// Every name, in order. Throws UsageError if there are more than `limit`.
  std::vector<std::string> expand(size_t limit) const;

 private:
  struct Range {
    uint64_t first;
    uint64_t last;
    size_t width;  ///< Numbers are padded with zeros to this many digits.
  };
  /// A literal, and then a number from one of the ranges if there are any.
  struct Piece {
    std::string literal;
    std::vector<Range> ranges;
  };
  using Pattern = std::vector<Piece>;

  static std::vector<Range> parse_ranges(std::string_view text);
  static bool matches(const Pattern& pattern, size_t index, std::string_view rest);

  std::vector<Pattern> patterns_;
};

}  // namespace tessera
