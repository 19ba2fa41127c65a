#include "core/config/host_list.hpp"

#include <algorithm>
#include <optional>

#include "core/base/error.hpp"
#include "core/base/pasted_text.hpp"
#include "core/base/text.hpp"

namespace tessera {
namespace {

constexpr size_t max_brackets = 6;  // in one name; bounds the backtracking in matches()

}  // namespace

HostList::HostList(std::string_view text) try {
  const std::string plain = with_plain_blanks(text);
  const std::string_view list = plain;
  Pattern pattern(1);
  const auto end_pattern = [&] {
    if (pattern.size() > 1 || !pattern[0].literal.empty()) patterns_.push_back(pattern);
    pattern.assign(1, {});
  };
  for (size_t at = 0; at < list.size(); ++at) {
    const char letter = list[at];
    if (letter == '[') {
      const size_t close = list.find(']', at);
      if (close == std::string_view::npos) throw UsageError("a '[' is not closed");
      if (pattern.size() > max_brackets) throw UsageError("a name has too many brackets");
      pattern.back().ranges = parse_ranges(list.substr(at + 1, close - at - 1));
      pattern.emplace_back();
      at = close;
    } else if (letter == ',' || is_blank(letter)) {
      end_pattern();
    } else if (letter == ']' || letter == '*' || letter == '?' || letter == ';') {
      fail<UsageError>("'{}' has no meaning here", letter);
    } else {
      pattern.back().literal += letter;
    }
  }
  end_pattern();
  if (patterns_.empty()) throw UsageError("it is empty");
} catch (const UsageError& cause) {
  fail<UsageError>("'{}' is not a host list such as nid[001-512,600]: {}", text, cause.what());
}

std::vector<HostList::Range> HostList::parse_ranges(std::string_view text) {
  std::vector<Range> ranges;
  for (const std::string& item : split(text, ',')) {
    const std::vector<std::string> ends = split(item, '-');
    const auto first = ends.empty() ? std::nullopt : to_number(ends.front());
    const auto last = ends.empty() ? std::nullopt : to_number(ends.back());
    if (!first || !last || ends.size() > 2) fail<UsageError>("'{}' is no number or range", item);
    if (*first > *last) fail<UsageError>("the range {} runs backwards", item);
    ranges.push_back({*first, *last, ends.front().size()});
  }
  if (ranges.empty()) throw UsageError("its brackets are empty");
  return ranges;
}

bool HostList::contains(std::string_view host) const {
  return std::any_of(patterns_.begin(), patterns_.end(),
                     [&](const Pattern& pattern) { return matches(pattern, 0, host); });
}

std::vector<std::string> HostList::expand(size_t limit) const {
  std::vector<std::string> all;
  for (const Pattern& pattern : patterns_) {
    std::vector<std::string> names(1);
    for (const Piece& piece : pattern) {
      std::vector<std::string> longer;
      const auto add = [&](std::string name) {
        if (all.size() + longer.size() == limit) fail<UsageError>("it names over {} hosts", limit);
        longer.push_back(std::move(name));
      };
      for (const std::string& name : names) {
        if (piece.ranges.empty()) add(name + piece.literal);
        for (const auto [first, last, width] : piece.ranges) {
          for (uint64_t step = 0; step <= last - first; ++step) {
            add(fmt::format("{}{}{:0{}}", name, piece.literal, first + step, width));
          }
        }
      }
      names = std::move(longer);
    }
    all.insert(all.end(), names.begin(), names.end());
  }
  return all;
}

bool HostList::matches(const Pattern& pattern, size_t index, std::string_view rest) {
  const Piece& piece = pattern[index];
  if (!rest.starts_with(piece.literal)) return false;
  rest.remove_prefix(piece.literal.size());
  if (piece.ranges.empty()) return rest.empty();

  for (size_t digits = 1; digits <= rest.size(); ++digits) {
    const auto number = to_number(rest.substr(0, digits));
    if (!number) break;
    const bool listed = std::any_of(piece.ranges.begin(), piece.ranges.end(), [&](Range range) {
      const bool padded_alike = digits == range.width || (digits > range.width && rest[0] != '0');
      return padded_alike && *number >= range.first && *number <= range.last;
    });
    if (listed && matches(pattern, index + 1, rest.substr(digits))) return true;
  }
  return false;
}

}  // namespace tessera
