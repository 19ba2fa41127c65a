#include "core/base/units.hpp"

#include <algorithm>
#include <charconv>
#include <span>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace tessera {
namespace {

struct Unit {
  std::string_view spellings;  // lower case, between blanks
  int64_t factor;
};

constexpr int64_t second = 1'000'000'000;
constexpr Unit time_units[] = {{" ns ", 1},
                               {" us \u00b5s \u03bcs usec ", 1'000},
                               {" ms msec ", 1'000'000},
                               {" s sec secs second seconds ", second},
                               {" m min mins minute minutes ", 60 * second},
                               {" h hr hour hours ", 3'600 * second},
                               {" d day days ", 86'400 * second},
                               {" w week weeks ", 604'800 * second}};
constexpr Unit size_units[] = {
    {"  b byte bytes ", 1}, {" k kib ", 1LL << 10},  {" m mib ", 1LL << 20},
    {" g gib ", 1LL << 30}, {" t tib ", 1LL << 40},  {" kb ", 1'000},
    {" mb ", 1'000'000},    {" gb ", 1'000'000'000}, {" tb ", 1'000'000'000'000}};

/// Takes a number and its unit off the front of `rest`. Throws the bare cause.
int64_t take_quantity(std::string_view& rest, std::span<const Unit> units) {
  constexpr std::string_view numerals = "0123456789.";
  const std::string_view digits = rest.substr(0, rest.find_first_not_of(numerals));
  rest.remove_prefix(digits.size());
  const std::string_view typed_unit = rest.substr(0, rest.find_first_of(numerals));
  rest.remove_prefix(typed_unit.size());
  if (digits.empty() || digits == "." || std::count(digits.begin(), digits.end(), '.') > 1) {
    throw UsageError("it does not begin with a number");
  }

  const std::string name = lowercase(trimmed(typed_unit));
  const auto unit = std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
    return candidate.spellings.find(" " + name + " ") != std::string_view::npos;
  });
  if (unit == units.end()) {
    if (name.empty()) throw UsageError("it has no unit");
    if (name == ",") throw UsageError("write a decimal point, and no comma");
    fail<UsageError>("'{}' is not a unit", name);
  }

  const size_t point = std::min(digits.find('.'), digits.size());
  int64_t total = 0;
  for (const char digit : digits.substr(0, point)) {
    if (__builtin_mul_overflow(total, 10, &total) ||
        __builtin_add_overflow(total, (digit - '0') * unit->factor, &total)) {
      throw UsageError("it is too large");
    }
  }
  int64_t fraction = 0;
  for (size_t i = digits.size() - 1; i > point; --i) {
    fraction = (fraction + (digits[i] - '0') * unit->factor) / 10;
  }
  if (__builtin_add_overflow(total, fraction, &total)) throw UsageError("it is too large");
  return total;
}

}  // namespace

int64_t parse_integer(std::string_view text) {
  std::string_view digits = trimmed(text);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  if (hexadecimal) digits.remove_prefix(2);
  int64_t number = 0;
  const auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), number, hexadecimal ? 16 : 10);
  if (error == std::errc::result_out_of_range) fail<UsageError>("'{}' is too large", text);
  if (error != std::errc() || end != digits.end() || (hexadecimal && digits[0] == '-')) {
    fail<UsageError>("'{}' is not a whole number", text);
  }
  return number;
}

bool parse_boolean(std::string_view text) {
  const std::string word = lowercase(trimmed(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  fail<UsageError>("'{}' is neither true nor false", text);
}

Nanos parse_duration(std::string_view text) try {
  std::string_view rest = trimmed(text);
  const bool negative = rest.starts_with('-');
  if (negative) rest.remove_prefix(1);
  int64_t total = 0;
  do {
    if (__builtin_add_overflow(total, take_quantity(rest, time_units), &total)) {
      throw UsageError("it is too large");
    }
  } while (!rest.empty());
  return Nanos(negative ? -total : total);
} catch (const UsageError& cause) {
  fail<UsageError>("'{}' is not a duration such as 500ms, 10s or 1h: {}", text, cause.what());
}

int64_t parse_size(std::string_view text) try {
  std::string_view rest = trimmed(text);
  const int64_t bytes = take_quantity(rest, size_units);
  if (!rest.empty()) throw UsageError("more follows the unit");
  return bytes;
} catch (const UsageError& cause) {
  fail<UsageError>("'{}' is not a size such as 512KiB or 8GiB: {}", text, cause.what());
}

std::string format_duration(Nanos duration) {
  constexpr std::pair<Nanos, const char*> steps[] = {{24h, "d"}, {1h, "h"},   {1min, "m"},
                                                     {1s, "s"},  {1ms, "ms"}, {1us, "us"}};
  if (duration == 0ns) return "0s";
  for (const auto& [step, name] : steps) {
    if (duration >= step || duration <= -step) {
      const double count = to_seconds(duration) / to_seconds(step);
      // From 999.5 on, three digits would need an exponent.
      return std::abs(count) < 100 ? fmt::format("{:.3g}{}", count, name)
                                   : fmt::format("{:.0f}{}", count, name);
    }
  }
  return fmt::format("{}ns", duration.count());
}

std::string format_size(uint64_t bytes) {
  constexpr const char* names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t step = 0;
  for (; amount >= 1024 && step + 1 < std::size(names); ++step) amount /= 1024;
  return fmt::format("{:.4g}{}", amount, names[step]);
}

std::string format_time(Nanos since_1970) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(since_1970);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(milliseconds);
  const time_t whole = seconds.count();
  tm parts{};
  gmtime_r(&whole, &parts);
  char date[32];
  strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &parts);
  return fmt::format("{}.{:03}Z", date, (milliseconds - seconds).count());
}

}  // namespace tessera
