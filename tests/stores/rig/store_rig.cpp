#include "tests/stores/rig/store_rig.hpp"

#include <cstring>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "stores/sqlite/database.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

void put(tessera_set& set, size_t cell, const Metric& metric, const std::string& value) {
  if (value == "-") return;
  switch (widened(metric.type)) {
    case Type::text:
      for (size_t i = 0; i < metric.cells(); ++i) tessera_put(&set, cell + i, 0);
      std::memcpy(set.cells + cell, value.data(), std::min<size_t>(value.size(), metric.length));
      return;
    case Type::f64:
      return tessera_put(&set, cell, std::bit_cast<uint64_t>(std::stod(value)));
    case Type::s64:
      return tessera_put(&set, cell, std::stoll(value));
    default:
      return tessera_put(&set, cell, std::stoull(value));
  }
}

}  // namespace

Sample sample_of(const SampleSpec& spec) {
  Sample sample;
  sample.reset(make_set({{spec.producer, 0, spec.component_id},
                         spec.schema.name,
                         0xab,
                         1s,
                         share_schema(spec.schema),
                         share_labels(spec.labels)}));
  sample.seq = spec.seq;
  sample.time = spec.time.value_or(std::chrono::seconds(spec.seq));
  sample.job_id = spec.job_id;
  sample.app_id = spec.app_id;
  tessera_set set = sample.writable();
  auto value = spec.values.begin();
  const auto fill = [&](const std::vector<Metric>& metrics, size_t first_cell) {
    for (const Field& field : fields_of(metrics)) {
      if (value != spec.values.end()) put(set, first_cell + field.cell, *field.metric, *value++);
    }
  };
  fill(spec.schema.metrics, 0);
  for (size_t row = 0; row < spec.labels.size(); ++row) {
    fill(spec.schema.row_metrics, sample.set->first_cell_of_row(row));
  }
  return sample;
}

Schema wide_schema(const std::string& name, size_t count, const std::string& prefix) {
  Schema schema{name};
  for (size_t i = 0; i < count; ++i) {
    schema.metrics.push_back(counter(prefix + std::to_string(i), "", ""));
  }
  return schema;
}

StoreRig::StoreRig(const std::string& plugin, const Words& options, const std::string& name,
                   const std::string& state_file)
    : library_(build_path("lib/tessera/" + plugin + ".so")),
      instance_(library_, name.empty() ? plugin : name, parse_settings(library_.info(), options),
                state_file) {}

Words sql_rows(const std::string& database, const std::string& sql) {
  const sqlite::Database connection(database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  Words rows;
  const auto add_row = [](void* list, int count, char** values, char** /*names*/) {
    Words row;
    for (int i = 0; i < count; ++i) row.emplace_back(values[i] != nullptr ? values[i] : "NULL");
    static_cast<Words*>(list)->push_back(join(row, "|"));
    return 0;
  };
  connection.check(sqlite3_exec(connection.get(), sql.c_str(), add_row, &rows, nullptr));
  return rows;
}

Words csv_files(const std::string& directory) {
  Words paths;
  for (const std::string& name : list_directory(directory)) {
    if (name.ends_with(".csv")) paths.push_back(directory + "/" + name);
  }
  return paths;
}

Words csv_lines(const std::string& directory) {
  Words lines;
  for (const std::string& path : csv_files(directory)) {
    const std::string content = slurp(path);
    if (!content.starts_with("producer,") || !content.ends_with('\n')) fail("{} is torn", path);
    const Words all = split(content, '\n');
    lines.insert(lines.end(), all.begin() + 1, all.end() - 1);
  }
  return lines;
}

}  // namespace tessera::test
