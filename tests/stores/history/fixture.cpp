#include "tests/stores/history/fixture.hpp"

#include <cmath>
#include <filesystem>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "stores/history/sink.hpp"
#include "stores/readers.hpp"

namespace tessera::test {
namespace {

std::string head_of(const Sample& sample) {
  const SetInfo& set = *sample.set;
  std::string text =
      fmt::format("{}/{} epoch {} seq {} at {} ({}) job '{}' app {}, rows", set.producer.name,
                  set.name, set.epoch, sample.seq, sample.time.count(), format_time(sample.time),
                  sample.job_id, sample.app_id);
  for (const std::string& label : set.labels->names) text += " " + label;
  for (const auto* metrics : {&set.schema->metrics, &set.schema->row_metrics}) {
    for (const Metric& metric : *metrics) {
      text += fmt::format(", {} {} {} {} {}", metric.name, name_of(metric.type),
                          name_of(metric.kind), metric.unit, metric.length);
    }
  }
  return text;
}

std::string difference_in(const Sample& one, const Sample& other,
                          const std::vector<Metric>& metrics, size_t first) {
  for (const Field& field : fields_of(metrics)) {
    const size_t cell = first + field.cell;
    const Metric& metric = *field.metric;
    const auto text_of = [&](Cells cells) -> std::string {
      if (!cells.has(cell)) return "absent";
      if (metric.type == Type::text) return std::string(cells.as_text(cell, metric.length));
      return widened(metric.type) == Type::f64 ? fmt::format("{}", cells.as_double(cell))
                                               : std::to_string(cells.as_unsigned(cell));
    };
    const auto [a, b] = std::pair(one.cells(), other.cells());
    const bool is_near =
        widened(metric.type) == Type::f64 && a.has(cell) && b.has(cell) &&
        std::abs(a.as_double(cell) - b.as_double(cell)) <= 1e-9 * (1 + std::abs(a.as_double(cell)));
    if (!is_near && text_of(a) != text_of(b))
      return fmt::format("{} (cell {}) is {} and {} in {}", field.name, cell, text_of(a),
                         text_of(b), head_of(one));
  }
  return "";
}

}  // namespace

Answers ask(const std::string& store, const analysis::Query& query) {
  Answers answers;
  const auto reader = stores::open_reader(
      {.location = store, .note = [&](const std::string& text) { answers.note(text); }});
  analysis::run_query(*reader, query, answers);
  answers.has_met_damage = reader->has_met_damage();
  return answers;
}

std::string first_difference(const Samples& one, const Samples& other) {
  for (size_t i = 0; i < std::max(one.size(), other.size()); ++i) {
    const auto head = [&](const Samples& all) {
      return i < all.size() ? head_of(all[i]) : "nothing";
    };
    if (head(one) != head(other)) return head(one) + "\nagainst\n" + head(other);
    const SetInfo& set = *one[i].set;
    std::string difference = difference_in(one[i], other[i], set.schema->metrics, 0);
    for (size_t row = 0; difference.empty() && row < set.row_count(); ++row)
      difference =
          difference_in(one[i], other[i], set.schema->row_metrics, set.first_cell_of_row(row));
    if (!difference.empty()) return difference;
  }
  return "";
}

Samples meter(const std::string& node, Nanos since, Nanos length) {
  const Schema schema{"meter",
                      {counter("ticks", "events", "Seconds"), gauge("minute", "", "Of the hour")}};
  Samples samples;
  for (Nanos time = since; time < since + length; time += 1min) {
    samples.push_back(
        sample_of({.schema = schema,
                   .values = {std::to_string(time / 1s), std::to_string(time / 1min % 60)},
                   .seq = static_cast<uint64_t>(time / 1min + 1),
                   .time = time,
                   .producer = node}));
  }
  return samples;
}

StoreRig HistorySite::open(Words options) const {
  options.push_back("path=" + path);
  return {"history", options};
}

StoreHealth HistorySite::append(StoreRig& store, const Samples& samples) {
  for (const Sample& sample : samples) store->write(sample);
  store->commit("c");
  return store->health();
}

void HistorySite::copy_in(const Samples& samples) const {
  const auto sink = stores::open_history_sink(path);
  for (const Sample& sample : samples) sink->write(sample);
  sink->finish();
}

bool HistorySite::settles(StoreRig& store,
                          const std::function<bool(const StoreHealth&)>& condition) {
  return eventually(
      [&] {
        const StoreHealth health = append(store, {});
        evicted += health.evicted;
        return condition(health);
      },
      120s);
}

void HistorySite::finish_hours(StoreRig& store) {
  pass(16min);
  REQUIRE(settles(store, [&](const StoreHealth&) {
    return number_in("head.db",
                     "SELECT (SELECT count(*) FROM pending) + (SELECT count(*) FROM fresh)") == 0;
  }));
}

Words HistorySite::files(const std::string& tier) const {
  Words names = list_directory(path + "/" + tier);
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".db"); });
  return names;
}

int64_t HistorySite::number_in(const std::string& file, const std::string& sql) const {
  return std::stoll(sql_rows(path + "/" + file, sql).at(0));
}

uintmax_t HistorySite::bytes() const {
  uintmax_t total = 0;
  for (const std::string folder : {"", "/raw", "/5m", "/1h"}) {
    for (const std::string& name : list_directory(path + folder)) {
      std::error_code is_no_file;
      const uintmax_t size = std::filesystem::file_size(path + folder + "/" + name, is_no_file);
      if (!is_no_file) total += size;
    }
  }
  return total;
}

}  // namespace tessera::test
