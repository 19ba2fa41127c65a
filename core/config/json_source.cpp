#include "core/config/json_source.hpp"

#include <endian.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>

#include <tessera/utf8.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace tessera {
namespace {

/// This uses Boost's header-only converter, since iconv's modules are missing from minimal images.
std::string from_utf16(std::string_view bytes, bool big_endian, std::string_view path) try {
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  for (char16_t& unit : units) unit = big_endian ? be16toh(unit) : le16toh(unit);
  return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
} catch (const boost::locale::conv::conversion_error&) {
  fail<UsageError>("{}: the file begins as UTF-16, but is damaged; save it as UTF-8", path);
}

class Cleaner {
 public:
  explicit Cleaner(std::string text) : text_(std::move(text)) {}

  std::string clean() && {
    while (at_ < text_.size()) {
      if (!blank_out_ignored()) take_token();
    }
    return std::move(text_);
  }

 private:
  bool at(std::string_view start) const { return text_.compare(at_, start.size(), start) == 0; }

  [[noreturn]] void refuse(std::string_view cause) const {
    const auto end = text_.begin() + static_cast<ptrdiff_t>(at_);
    fail<UsageError>("{}: {}", 1 + std::count(text_.begin(), end, '\n'), cause);
  }

  bool blank_out_ignored() {
    size_t end = at_;
    if (at("//") || at("#")) {
      end = std::min(text_.find('\n', at_), text_.size());
    } else if (at("/*")) {
      end = text_.find("*/", at_ + 2);
      if (end == std::string::npos) refuse("this comment is not closed");
      end += 2;
    } else if (at("\u00a0")) {
      end += 2;
    } else if (at("\ufeff") || at("\u200b")) {
      end += 3;
    } else if (at(" ") || at("\t") || at("\n") || at("\x1a")) {  // DOS's end-of-file mark
      end += 1;
    }
    const bool found = end > at_;
    for (; at_ < end; ++at_) text_[at_] = text_[at_] == '\n' ? '\n' : ' ';
    return found;
  }

  void take_token() {
    if (at("'") || at("\u201c") || at("\u201d") || at("\u2018")) {
      refuse("text needs plain double quotes (\")");
    }
    if (at("```")) refuse("remove the ``` lines, which are Markdown and not JSON");
    if (at("${")) refuse("a variable must stand inside double quotes, even for a number");
    if (text_[at_] == '\0') refuse("the file holds a NUL byte; save it as UTF-8 text");

    const char token = text_[at_];
    if (token == '{' || token == '[') {
      if (++depth_ > max_json_depth) {
        refuse(fmt::format("the nesting is deeper than the limit of {}", max_json_depth));
      }
    } else if (token == '}' || token == ']') {
      if (depth_ > 0) --depth_;
      if (text_[last_token_] == ',') text_[last_token_] = ' ';
    }
    last_token_ = at_++;
    if (token == '"') take_rest_of_string();
  }

  void take_rest_of_string() {
    while (!at("\"")) {
      if (at("\\")) ++at_;
      if (at_ >= text_.size() || at("\n")) refuse("this text has no closing quote");
      const size_t length = utf8_length(std::string_view(text_).substr(at_));
      if (length == 0) refuse("this text is not UTF-8; save the file in that encoding");
      at_ += length;
    }
    ++at_;
  }

  std::string text_;
  size_t at_ = 0;
  size_t last_token_ = 0;
  size_t depth_ = 0;
};

}  // namespace

std::string normalise_text(std::string_view bytes, std::string_view path) {
  const bool big_endian = bytes.starts_with("\xfe\xff");
  const bool utf16 = big_endian || bytes.starts_with("\xff\xfe");
  const std::string decoded = utf16 ? from_utf16(bytes, big_endian, path) : std::string(bytes);
  std::string text;
  for (size_t at = decoded.starts_with("\ufeff") ? 3 : 0; at < decoded.size(); ++at) {
    if (decoded[at] != '\r') {
      text += decoded[at];
    } else if (decoded[at + 1] != '\n' && decoded[at + 1] != '\r') {
      text += '\n';
    }
  }
  return text;
}

std::string plain_json(std::string text) {
  return Cleaner(std::move(text)).clean();
}

}  // namespace tessera
