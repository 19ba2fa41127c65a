#include "transport/ldms/shape.hpp"

#include <algorithm>
#include <charconv>

#include "core/base/format.hpp"
#include "core/base/text.hpp"

namespace tessera::ldms {

/// The notes may come from any peer, so whatever they say gives a shape that fits the schema.
std::optional<Shape> Shape::of(const Schema& schema) {
  const std::optional<std::string_view> header = schema.note("ldms.header");
  if (!header) return std::nullopt;
  const auto place = [&](std::string_view key) {
    const std::string_view digits = schema.note(key).value_or("");
    size_t number = 0;
    std::from_chars(digits.begin(), digits.end(), number);
    return std::min(number, schema.metrics.size());
  };
  Shape shape{split(*header, ','), std::string(schema.note("ldms.record").value_or("")),
              place("ldms.record_at"), std::string(schema.note("ldms.list").value_or("list")),
              place("ldms.list_at")};
  std::erase_if(shape.ids, [](const std::string& id) {
    return std::count(id_names().begin(), id_names().end(), id) == 0;
  });
  if (shape.record.empty() && schema.row_metrics.size() > 1) shape.record = "record";
  return shape;
}

std::string Shape::notes() const {
  const auto one_line = [](std::string name) {
    std::replace(name.begin(), name.end(), '\n', '_');
    return name;
  };
  std::string text = "ldms.header=" + join(ids, ",");
  if (!list.empty())
    text += fmt::format("\nldms.list={}\nldms.list_at={}", one_line(list), list_at);
  if (!record.empty()) {
    text += fmt::format("\nldms.record={}\nldms.record_at={}", one_line(record), record_at);
  }
  return text;
}

}  // namespace tessera::ldms
