#include "samplers/common/keyed_set.hpp"

#include <set>

#include "samplers/common/scan.hpp"

namespace tessera::samplers {
namespace {

/// Calls visit(key, rest) for each line that has a key, until it returns false.
template <class Visit>
bool for_each_key(std::string_view content, char separator, Visit visit) {
  while (!content.empty()) {
    const std::string_view line = take_line(content);
    // Not at the first blank: a long value touches its key, as in "ShadowCallStack:10373888 kB".
    const size_t end = line.find(separator);
    if (end == 0 || end == std::string_view::npos || is_blank(line[0])) continue;
    if (!visit(line.substr(0, end), line.substr(end + 1))) return false;
  }
  return true;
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
  const bool known = for_each_key(content, separator_, [&](auto key, std::string_view rest) {
    if (expected == lines_.end() || keys.substr(0, expected->key_size) != key) return false;
    keys.remove_prefix(key.size());
    if (expected->metric) values.put(*expected->metric, take_number(rest));
    ++expected;
    return true;
  });
  return known && expected == lines_.end();
}

void KeyedSet::declare(std::string_view content) {
  Schema schema{schema_};
  std::vector<Line> lines;
  std::string keys;
  std::set<std::string_view> seen;
  bool has_number = false;
  for_each_key(content, separator_, [&](std::string_view key, std::string_view rest) {
    Line& line = lines.emplace_back(Line{static_cast<uint32_t>(key.size())});
    keys += key;
    if (take_number(rest)) has_number = true;
    if (seen.insert(key).second) {
      line.metric = static_cast<uint32_t>(schema.metrics.size());
      schema.metrics.push_back(describe_(std::string(key), take_word(rest)));
    }
    return true;
  });
  if (!has_number) throw std::runtime_error(file_.path() + " holds no keys with numbers");
  set_.declare(schema);
  lines_ = std::move(lines);
  keys_ = std::move(keys);
}

}  // namespace tessera::samplers
