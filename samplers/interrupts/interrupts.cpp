#include <array>
#include <deque>
#include <numeric>
#include <span>

#include <tessera/sampler.hpp>

#include "samplers/common/cpu_list.hpp"
#include "samplers/common/name_filter.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers {
namespace {

enum Column { count, description };

constexpr size_t description_bytes = 96;
// What the host allows in a set.
constexpr size_t most_cells = 1 << 20;
constexpr size_t most_metrics = 16'384;

Schema totals_schema() {
  return {"interrupts",
          {},
          "irq",
          {counter("count", "events", "Interrupts on all CPUs"),
           text("description", description_bytes, "The line's controller and handlers")}};
}

Metric per_cpu_metric(const std::string& label) {
  return counter(to_number(label) ? "irq" + label : label, "events", "", Type::u32);
}

/// Moves the numbers at the start of a line into `room`, as many as fit, and returns them.
std::span<const uint64_t> take_counts(std::string_view& line, std::span<uint64_t> room) {
  // Most of a large machine's file is this one column.
  constexpr std::string_view zero = "          0 ";
  std::string_view rest = line;
  size_t taken = 0;
  for (; taken < room.size(); ++taken) {
    if (rest.size() >= zero.size() && std::memcmp(rest.data(), zero.data(), zero.size()) == 0) {
      room[taken] = 0;
      rest.remove_prefix(zero.size() - 1);
      continue;
    }
    std::string_view after = rest;
    const auto number = take_number(after);
    if (!number) break;
    room[taken] = *number;
    rest = after;
  }
  line = rest;
  return room.first(taken);
}

/// One line of the file. The kernel keeps 32 bits per CPU, and prints only the CPUs that are
/// online: a plain sum would jump at each wrap and each hotplug, so the total adds up increases.
struct Line {
  static constexpr uint64_t unseen = UINT64_MAX;

  void add(const std::vector<size_t>& cpus, std::span<const uint64_t> counts) {
    // A count that fell has wrapped only if that implies an increase of at most this. Otherwise it
    // was reset: the line was freed and reused.
    constexpr uint32_t most_over_a_wrap = 1 << 28;
    bool restart = last.empty();
    for (size_t i = 0; i < counts.size(); ++i) {
      if (cpus[i] >= last.size()) last.resize(std::max(cpus[i], cpus.back()) + 1, unseen);
      if (last[cpus[i]] == counts[i]) continue;
      const uint64_t before = std::exchange(last[cpus[i]], counts[i]);
      if (before == unseen) continue;
      const uint64_t wrapped = (counts[i] - before) & UINT32_MAX;
      total += counts[i] >= before ? counts[i] - before : wrapped;
      if (counts[i] < before && (before > UINT32_MAX || wrapped > most_over_a_wrap)) restart = true;
    }
    if (restart) total = std::reduce(counts.begin(), counts.end());
  }

  std::string label;
  std::string text;
  std::vector<uint64_t> last;  ///< By the CPU's number.
  uint64_t total = 0;
  bool wanted = false;
  bool present = false;  ///< In this round.
  bool per_cpu = false;  ///< ERR and its like have one count for the machine.
};

class Interrupts {
 public:
  static PluginInfo info() {
    std::vector<Option> options = NameFilter::options("lines (by label or description)");
    options.push_back({"per_cpu", OptionType::boolean, "Also give each CPU's counts", "false"});
    return {
        .name = "interrupts",
        .summary = "Interrupts per line, and on request per CPU, from /proc/interrupts",
        .options = options,
        .schemas = {totals_schema(),
                    {"interrupts_cpus",
                     {},
                     "cpu",
                     {counter("LINE", "events", "Each line, such as irq24 or LOC", Type::u32)}}}};
  }

  explicit Interrupts(Context context)
      : context_(context),
        per_cpu_(context.flag("per_cpu")),
        warnings_(context),
        file_(warnings_, context.path("/proc/interrupts")),
        filter_(context),
        totals_(context) {
    text_.reserve(description_bytes);
  }

  void sample() {
    bool has_heading = false;
    size_t seen = 0;
    file_.read_lines([&](std::string_view rest) {
      if (!std::exchange(has_heading, true)) return read_heading(rest);
      // No blank need follow the colon: "IPI0:2768808080".
      const bool has_colon = rest.find(':') != std::string_view::npos;
      const std::string_view label = trimmed(take_until(rest, ':'));
      if (has_colon && !label.empty()) {
        read_line(line_at(seen++, label), rest);
      } else if (!label.empty()) {
        file_.reject(label, "a line with a label");
      }
    });
    if (!has_heading) read_heading("");
    changed_ = changed_ || seen != lines_.size();
    lines_.resize(seen);
    if (changed_) declare();
    publish();
  }

 private:
  void read_heading(std::string_view heading) {
    if (!cpus_.empty() && heading == heading_) return;
    std::vector<size_t> cpus;
    for (std::string_view rest = trimmed(heading); !rest.empty() || cpus.empty();) {
      const std::string_view word = take_word(rest);
      const size_t cpu = number_after("CPU", word).value_or(SIZE_MAX);
      if (cpu > highest_cpu) throw std::runtime_error(file_.path() + " has no heading of CPUs");
      cpus.push_back(cpu);
    }
    cpus_ = std::move(cpus);
    counts_.resize(cpus_.size() + 1);  // one more, to notice a line that has too many
    heading_ = heading;
    changed_ = true;
  }

  /// Puts the line with this label, old or new, at `index`.
  Line& line_at(size_t index, std::string_view label) {
    const auto place = lines_.begin() + static_cast<ptrdiff_t>(index);
    const auto found =
        std::find_if(place, lines_.end(), [&](const Line& line) { return line.label == label; });
    if (found == lines_.end()) {
      changed_ = true;
      return *lines_.insert(place, {.label = std::string(label), .wanted = filter_.passes(label)});
    }
    changed_ = changed_ || found != place;
    std::iter_swap(place, found);
    return *place;
  }

  void read_line(Line& line, std::string_view rest) {
    const auto counts = take_counts(rest, counts_);
    std::string_view word = take_word(rest);
    // A CPU that comes or goes during the read leaves later lines with other columns.
    const bool per_cpu = counts.size() == cpus_.size();
    line.present = per_cpu || (counts.size() == 1 && word.empty());
    if (!line.present) return file_.reject(line.label + ":", "a line with a count for each CPU");

    line.add(cpus_, counts);
    for (text_.clear(); !word.empty() && text_.size() < description_bytes; word = take_word(rest)) {
      if (!text_.empty()) text_ += ' ';
      text_ += word.substr(0, description_bytes - text_.size());
    }
    if (text_ == line.text && per_cpu == line.per_cpu) return;
    line.text = text_;
    line.per_cpu = per_cpu;
    line.wanted = filter_.passes(line.label, line.text);
    changed_ = true;
  }

  void declare() {
    shown_.clear();
    columns_.clear();
    std::vector<std::string> labels;
    std::set<std::string_view> seen;
    Schema wide{"interrupts_cpus", {}, "cpu"};
    for (const Line& line : lines_) {
      if (!line.wanted || !seen.insert(line.label).second) continue;
      shown_.push_back(&line);
      labels.push_back(line.label);
      if (!per_cpu_ || !line.per_cpu) continue;
      columns_.push_back(&line);
      wide.row_metrics.push_back(per_cpu_metric(line.label));
    }
    if (columns_.size() > most_metrics) {
      throw BadOption("per_cpu takes at most " + std::to_string(most_metrics) + " lines, and " +
                      file_.path() + " has more; choose some with include");
    }
    totals_.declare(totals_schema(), std::move(labels));
    declare_per_cpu(wide);
    changed_ = false;
  }

  /// CPUs that do not fit in one set continue in the next.
  void declare_per_cpu(const Schema& wide) {
    size_t used = 0;
    for (size_t cpu = 0; cpu < cpus_.size() && !columns_.empty(); ++used) {
      std::vector<std::string> labels;
      while (cpu < cpus_.size() && labels.size() < most_cells / columns_.size()) {
        labels.push_back(cpu_label(static_cast<int>(cpus_[cpu++])));
      }
      if (used == cpu_sets_.size()) {
        cpu_sets_.emplace_back(context_, used == 0 ? "cpus" : "cpus_" + std::to_string(used + 1));
      }
      cpu_sets_[used].declare(wide, std::move(labels));
    }
    while (cpu_sets_.size() > used) cpu_sets_.pop_back();
  }

  void publish() {
    for (size_t row = 0; row < shown_.size(); ++row) {
      const Line& line = *shown_[row];
      if (line.present) totals_.row(row).put(count, line.total);
      if (!line.text.empty()) totals_.row(row).put(description, std::string_view(line.text));
    }
    const size_t* cpus = cpus_.data();
    for (const Set& set : cpu_sets_) {
      publish_per_cpu(set, cpus);
      cpus += set.labels().size();
    }
  }

  /// The file has a line per interrupt, and the set a row per CPU. Transposing a few rows at a time
  /// keeps both in the cache.
  void publish_per_cpu(const Set& set, const size_t* cpus) const {
    std::array<Values, 16> rows;
    for (size_t first = 0; first < set.labels().size(); first += rows.size()) {
      const size_t height = std::min(rows.size(), set.labels().size() - first);
      for (size_t i = 0; i < height; ++i) rows[i] = set.row(first + i);
      for (size_t column = 0; column < columns_.size(); ++column) {
        const Line& line = *columns_[column];
        if (!line.present) continue;
        for (size_t i = 0; i < height; ++i) rows[i].put(column, line.last[cpus[first + i]]);
      }
    }
  }

  Context context_;
  bool per_cpu_;
  WarningLog warnings_;
  SourceFile file_;
  NameFilter filter_;

  std::string heading_;
  std::vector<size_t> cpus_;  ///< The number of each column's CPU.
  std::vector<Line> lines_;
  std::vector<uint64_t> counts_;  ///< The counts of the line being read.
  std::string text_;              ///< The description of that line.

  bool changed_ = true;
  std::vector<const Line*> shown_;    ///< The rows of totals_.
  std::vector<const Line*> columns_;  ///< The metrics of cpu_sets_.
  Set totals_;
  std::deque<Set> cpu_sets_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Interrupts)
