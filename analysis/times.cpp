#include "analysis/times.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::analysis {
namespace {

constexpr std::string_view numerals = "0123456789";

/// The local time zone's seconds east of UTC.
int64_t offset_at(time_t moment) {
  tm parts{};
  localtime_r(&moment, &parts);
  return parts.tm_gmtoff;
}

std::string format_offset(int64_t seconds) {
  const int64_t minutes = std::abs(seconds) / 60;
  return fmt::format("{}{:02}:{:02}", seconds < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

/// Reads a date, a time of day or both, in lower case. Throws the bare cause.
class CalendarTime {
 public:
  CalendarTime(std::string_view text, Nanos now) : rest_(text) {
    tzset();
    const time_t seconds = now / 1s;
    localtime_r(&seconds, &parts_);
    parts_.tm_hour = parts_.tm_min = parts_.tm_sec = 0;
    if (take_date() && !take("t")) take(" ");
    if (!rest_.empty() && numerals.find(rest_[0]) != std::string_view::npos) take_time_of_day();
    take(" ");
    take_zone();
    if (!rest_.empty()) fail<UsageError>("'{}' is not understood", rest_);
  }

  Nanos since_1970() {
    const int64_t as_utc = timegm(&parts_);
    const int64_t seconds = as_utc - (offset_ ? *offset_ : local_offset(as_utc));
    // Nanoseconds reach from 1678 to 2262.
    constexpr int64_t most = Nanos::max() / 1s - 1;
    return std::chrono::seconds(std::clamp(seconds, -most, most)) + fraction_;
  }

 private:
  /// When the clocks change, some local times happen twice and others never.
  int64_t local_offset(int64_t as_utc) const {
    constexpr int64_t day = 86'400;
    const int64_t before = offset_at(as_utc - day);
    const int64_t after = offset_at(as_utc + day);
    const bool fits_before = offset_at(as_utc - before) == before;
    const bool fits_after = offset_at(as_utc - after) == after;
    // A day begins at its first moment, whatever the clocks do at midnight.
    if (before == after || !has_time_of_day_ || fits_before != fits_after)
      return fits_after && !fits_before ? after : before;
    fail<UsageError>("it {} in this time zone, since the clocks change; add an offset, {} or {}",
                     fits_before ? "happens twice" : "does not exist", format_offset(before),
                     format_offset(after));
  }

  bool take(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  size_t count_digits() const { return std::min(rest_.find_first_not_of(numerals), rest_.size()); }

  int take_number(const char* what, size_t most_digits, int least, int most) {
    const size_t digits = std::min(count_digits(), most_digits);
    if (digits == 0) fail<UsageError>("the {} is missing", what);
    const int64_t number = parse_integer(rest_.substr(0, digits));
    if (number < least || number > most) fail<UsageError>("there is no {} {}", what, number);
    rest_.remove_prefix(digits);
    return static_cast<int>(number);
  }

  bool take_date() {
    if (take("today")) return true;
    if (take("yesterday")) {
      --parts_.tm_mday;
      return true;
    }
    if (count_digits() != 4 || !rest_.substr(4).starts_with('-')) return false;
    const int year = take_number("year", 4, 0, 9999);
    take("-");
    const int month = take_number("month", 2, 1, 12);
    const auto last = (std::chrono::year(year) / month / std::chrono::last).day();
    take("-");
    parts_.tm_mday = take_number("day", 2, 1, static_cast<int>(static_cast<unsigned>(last)));
    parts_.tm_mon = month - 1;
    parts_.tm_year = year - 1900;
    return true;
  }

  void take_time_of_day() {
    if (count_digits() > 2 || rest_.find(':') != count_digits()) {
      throw UsageError("write a date as YYYY-MM-DD, and a time of day as HH:MM");
    }
    has_time_of_day_ = true;
    parts_.tm_hour = take_number("hour", 2, 0, 23);
    take(":");
    parts_.tm_min = take_number("minute", 2, 0, 59);
    if (!take(":")) return;
    parts_.tm_sec = take_number("second", 2, 0, 60);
    if (!take(".") && !take(",")) return;
    const std::string_view digits = rest_.substr(0, count_digits());
    fraction_ = parse_duration(fmt::format("0.{}s", digits));
    take(digits);
  }

  void take_zone() {
    if (take("z") || take("utc")) {
      offset_ = 0;
    } else if (const bool west = take("-"); west || take("+")) {
      int minutes = 60 * take_number("zone hour", 2, 0, 23);
      if (take(":") || !rest_.empty()) minutes += take_number("zone minute", 2, 0, 59);
      offset_ = (west ? -60 : 60) * minutes;
    }
  }

  std::string_view rest_;
  tm parts_{};
  bool has_time_of_day_ = false;
  Nanos fraction_{};
  std::optional<int> offset_;  ///< Seconds east of UTC.
};

bool is_calendar_time(std::string_view text) {
  return text.find_first_of(":-/", 1) != std::string_view::npos || text.starts_with("today") ||
         text.starts_with("yesterday");
}

Nanos parse_epoch_seconds(const std::string& number) {
  if (std::min(number.find('.'), number.size()) > 10) {
    throw UsageError("a bare number counts seconds since 1970, and this one is too large");
  }
  return parse_duration(number + "s");
}

}  // namespace

Nanos parse_time(std::string_view typed, Nanos now) try {
  std::string text = lowercase(trimmed(typed));
  if (text == "now") return now;
  if (is_calendar_time(text)) return CalendarTime(text, now).since_1970();
  const bool marked = text.starts_with('@');
  if (marked) text.erase(0, 1);
  if (!text.empty() && text.find_first_not_of("0123456789.") == std::string::npos) {
    if (!marked && text != "0" && std::min(text.find('.'), text.size()) < 9) {
      throw UsageError("give a unit, or a date with dashes, or @ before seconds since 1970");
    }
    return parse_epoch_seconds(text);
  }
  if (text.ends_with("ago")) text.resize(text.size() - 3);
  return now - std::chrono::abs(parse_duration(text));
} catch (const UsageError& cause) {
  // A duration's message has its own examples before the cause.
  const std::string_view message = cause.what();
  const size_t colon = message.rfind(": ");
  fail<UsageError>("'{}' is not a time such as 10m, 14:30 or 2026-12-25T14:30Z: {}", typed,
                   colon == std::string_view::npos ? message : message.substr(colon + 2));
}

}  // namespace tessera::analysis
