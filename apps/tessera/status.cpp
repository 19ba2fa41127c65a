#include <algorithm>

#include "apps/cli/daemon_client.hpp"
#include "apps/cli/sample_printer.hpp"
#include "apps/tessera/commands.hpp"
#include "apps/tessera/fleet.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::cli {
namespace {

/// A longer table shows only the rows that are not well, unless --all is given.
constexpr size_t longest_table = 40;

/// A health set's own values, or one of its rows, by name.
class Record {
 public:
  Record(const Sample& sample, const std::vector<Field>& fields, size_t first_cell)
      : cells_(sample.cells()), fields_(fields), first_cell_(first_cell) {}

  Entry operator[](std::string_view name) const {
    const auto field = std::find_if(fields_.begin(), fields_.end(),
                                    [&](const Field& one) { return one.name == name; });
    return field != fields_.end() ? Entry::of(cells_, *field, first_cell_) : Entry();
  }
  bool ok() const { return (*this)["ok"].text != "0"; }
  Nanos seconds(std::string_view name) const { return std::stoll((*this)[name].text) * 1s; }
  std::string size(std::string_view name) const {
    return format_size(std::stoull((*this)[name].text));
  }

 private:
  Cells cells_;
  const std::vector<Field>& fields_;
  size_t first_cell_;
};

std::string describe_daemon(const Sample& sample, const Record& daemon) {
  const std::string endurance = daemon["journal_endurance"].text;
  return printable(fmt::format("{}: Tessera {}, up {}", sample.set->producer.name,
                               daemon["version"].text, format_duration(daemon.seconds("uptime")))) +
         fmt::format("\nsets: {}, of which {} stale\njournal: {} of {}{}\n", daemon["sets"].text,
                     daemon["stale_sets"].text, daemon.size("journal_size"),
                     daemon.size("journal_max_size"),
                     endurance.empty() ? ""
                                       : fmt::format("; at this rate it holds {:.1f} hours",
                                                     std::stod(endurance) / 3600));
}

/// A row of tessera_producers has no room for a text, since there may be very many.
std::string describe_node_trouble(const Record& row) {
  Words troubles;
  if (row["name_clash"].text == "1") troubles.emplace_back("two daemons publish under this name");
  if (row["state"].text == "silent")
    troubles.push_back("silent for " + format_duration(row.seconds("silence")));
  if (!row["clock_offset"].text.empty()) {
    const Nanos offset = row.seconds("clock_offset");
    troubles.push_back(fmt::format("its clock is {} {} this machine's",
                                   format_duration(std::chrono::abs(offset)),
                                   offset > 0ns ? "ahead of" : "behind"));
  }
  if (row["slowed"].text == "1") {
    troubles.push_back(fmt::format(
        "its {} values a second are more than its share, so it is slowed", row["load"].text));
  }
  if (row["missing"].text != "0" || row["lost"].text != "0") {
    troubles.push_back(
        fmt::format("{} samples are missing, and {} lost", row["missing"].text, row["lost"].text));
  }
  return join(troubles, "; ");
}

std::string describe_trouble(const Record& row) {
  if (!row["missing"].text.empty()) return describe_node_trouble(row);
  const std::string detail = row["detail"].text;
  return row["state"].text + (detail.empty() ? "" : ": " + detail);
}

/// Returns the table for people, and adds a line to `troubles` for each row that is not well.
std::string describe_table(const Sample& sample, bool all, Words& troubles) {
  const SetInfo& set = *sample.set;
  if (set.row_count() == 0) return "";
  const std::vector<Field> fields = fields_of(set.schema->row_metrics);
  Words columns = {set.schema->row_name};
  Words shown;
  for (const Field& field : fields) {
    if (field.name == "ok" || field.name == "busy") continue;
    const std::string& unit = field.metric->unit;
    shown.push_back(field.name);
    columns.push_back(unit.empty() || unit == "samples" || unit == code_unit
                          ? field.name
                          : field.name + "(" + unit + ")");
  }

  Table table(columns);
  const bool is_of_alerts = set.schema->row_name == "alert";
  size_t hidden = 0;
  uint64_t unconfirmed = 0;
  for (size_t row = 0; row < set.row_count(); ++row) {
    const Record record(sample, fields, set.first_cell_of_row(row));
    const std::string& label = set.labels->names[row];
    unconfirmed += to_number(record["unconfirmed"].text).value_or(0);
    if (!record.ok()) {
      troubles.push_back(
          fmt::format("{} {}: {}", set.schema->row_name, label, describe_trouble(record)));
    } else if (!all && (is_of_alerts ? row >= longest_table
                                     : set.row_count() > longest_table &&
                                           record["connections"].text != "0")) {
      ++hidden;
      continue;
    }
    std::vector<Entry> entries = {label};
    for (const std::string& name : shown) entries.push_back(record[name]);
    table.add(std::move(entries));
  }
  std::string text = "\n" + (table.empty() ? "" : table.render(Format::table));
  if (hidden > 0) {
    text += fmt::format("{} {}s are {}; --all lists them\n", hidden, columns[0],
                        is_of_alerts ? "not shown" : "well");
  }
  if (unconfirmed > 0) {
    text += fmt::format("{} samples are not here, and a partner has yet to say if it has them\n",
                        unconfirmed);
  }
  return text;
}

}  // namespace

int status_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera status [OPTION...]",
       .description = "Shows the running daemon's health, and exits with 1 if anything is wrong.",
       .flags = {config_flag(), {"all", "", "list every row of a long table"}, format_flag()}},
      words);
  const Format format = format_of(arguments);
  SamplePrinter printer(format);
  Words troubles;
  const control::Answer health = ask_daemon(arguments, {.topic = control::Topic::health});
  for_each_sample(health, [&](const Sample& sample) {
    std::string text;
    if (sample.set->schema->has_table()) {
      text = describe_table(sample, arguments.has("all"), troubles);
    } else {
      const std::vector<Field> fields = fields_of(sample.set->schema->metrics);
      const Record daemon(sample, fields, 0);
      if (!daemon.ok()) troubles.push_back(daemon["detail"].text);
      text = describe_daemon(sample, daemon);
    }
    format == Format::table ? print(text) : printer.print(sample);
  });
  if (format == Format::table) print(summarise_fleet(arguments, health));

  flush_output();
  for (size_t i = 0; i < std::min(troubles.size(), longest_table); ++i) log_line(troubles[i]);
  if (troubles.size() > longest_table) log("and {} more", troubles.size() - longest_table);
  return troubles.empty() ? 0 : 1;
}

}  // namespace tessera::cli
