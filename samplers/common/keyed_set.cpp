#include "samplers/common/keyed_set.hpp"

#include <set>

#include "samplers/common/scan.hpp"

namespace tessera::samplers {
namespace {

/// Returns the line's key, which is empty if it has none.
std::string_view key_of(std::string_view line, char separator) {
  // The key does not end at the first blank, since a long value touches it, as in
  // "ShadowCallStack:10373888 kB".
  const size_t end = line.find(separator);
  return end == std::string_view::npos || is_blank(line[0]) ? "" : line.substr(0, end);
}

}  // namespace

KeyedSet::KeyedSet(Context context, std::string schema, std::string_view file, char separator,
                   Describe describe)
    : file_(context.path(file)),
      set_(context),
      schema_(std::move(schema)),
      separator_(separator),
      describe_(describe) {}

void KeyedSet::sample() {
  const std::string_view content = file_.read();
  if (set_.declared() && fill(content)) return;
  declare(content);
  fill(content);
}

bool KeyedSet::fill(std::string_view content) {
  const Values values = set_.values();
  auto expected = lines_.begin();
  std::string_view keys = keys_;
  while (!content.empty()) {
    std::string_view line = take_line(content);
    if (expected == lines_.end() || !line.starts_with(keys.substr(0, expected->key_size))) {
      if (key_of(line, separator_).empty()) continue;
      return false;
    }
    keys.remove_prefix(expected->key_size);
    line.remove_prefix(expected->key_size);
    if (expected->metric) values.put(*expected->metric, take_number(line));
    ++expected;
  }
  return expected == lines_.end();
}

void KeyedSet::declare(std::string_view content) {
  Schema schema{schema_};
  std::vector<Line> lines;
  std::string keys;
  std::set<std::string_view> seen;
  bool has_number = false;
  while (!content.empty()) {
    std::string_view rest = take_line(content);
    const std::string_view key = key_of(rest, separator_);
    if (key.empty()) continue;
    rest.remove_prefix(key.size() + 1);
    Line& line = lines.emplace_back(Line{static_cast<uint32_t>(key.size() + 1)});
    (keys += key) += separator_;
    if (take_number(rest)) has_number = true;
    if (seen.insert(key).second) {
      line.metric = static_cast<uint32_t>(schema.metrics.size());
      schema.metrics.push_back(describe_(std::string(key), take_word(rest)));
    }
  }
  if (!has_number) throw std::runtime_error(file_.path() + " holds no keys with numbers");
  set_.declare(schema);
  lines_ = std::move(lines);
  keys_ = std::move(keys);
}

}  // namespace tessera::samplers
