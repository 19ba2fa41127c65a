#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "apps/derive/rates.hpp"
#include "apps/query/arguments.hpp"
#include "apps/query/job_filter.hpp"
#include "apps/query/progress.hpp"
#include "apps/report/coverage.hpp"
#include "apps/report/epoch_runs.hpp"
#include "apps/report/extent.hpp"
#include "apps/report/page.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/units.hpp"

namespace tessera::report {
namespace {

using query::Period;
using query::SchemaSummary;
using query::Selection;

constexpr size_t columns = 240;
constexpr size_t max_plots = 100;
constexpr size_t max_silent_nodes = 30'000;

/// One epoch of a node's set, as it is read.
struct Trail {
  struct Run {
    std::optional<Nanos> chosen;  ///< The time of the last sample that was asked for.
    Sample held;                  ///< The last that came.
  };

  Run& run_of(uint64_t seq) { return runs[parts.run_of(seq)]; }
  bool ends_run(uint64_t seq) const { return seq == last_seq || parts.run_of(seq + 1) == seq + 1; }

  Coverage coverage;
  EpochRuns parts;
  std::map<uint64_t, Run> runs;  ///< By their first seq.
  uint64_t last_seq = 0;
  std::optional<Nanos> drawn;  ///< The time of the last sample that came.
};

class Reporter {
 public:
  explicit Reporter(const cli::Arguments& arguments)
      : scope_(query::read_scope(arguments)),
        job_id_(query::read_job(arguments)),
        store_(arguments.parsed("store", query::open_store)),
        schemas_(store_->schemas()) {
    for (const std::string& typed : arguments.all("plot")) {
      for (Plot& plot : chosen_plots(schemas_, typed)) plots_.push_back(std::move(plot));
    }
    if (plots_.size() > max_plots)
      fail<UsageError>("--plot: {} plots are over the limit of {}", plots_.size(), max_plots);
    if (plots_.empty()) plots_ = default_plots(schemas_);
    std::erase_if(schemas_, [&](const SchemaSummary& schema) {
      return std::none_of(plots_.begin(), plots_.end(),
                          [&](const Plot& plot) { return plot.schema == schema.name; });
    });
  }

  std::string run() {
    const Axis axis{find_period(), columns};
    std::vector<Panel> panels;
    panels.reserve(plots_.size());
    for (const Plot& plot : plots_) panels.emplace_back(plot, axis);
    for (const SchemaSummary& schema : schemas_) fill(schema, axis.period, panels);
    std::erase_if(panels, [](const Panel& panel) { return panel.empty(); });
    if (panels.empty()) fail("no stored sample matches");
    return render_page(job_id_ ? "Job " + *job_id_ : "Tessera report", axis, panels,
                       nodes_asked_for());
  }

 private:
  /// Calls visit(sample) for those of the job, if there is one, that `wanted` picks.
  void read(const SchemaSummary& schema, Selection selection,
            const std::function<bool(const query::SampleHead&)>& wanted,
            const std::function<void(Sample&)>& visit) {
    selection.schema = schema.name;
    selection.on_progress = [this, done = static_cast<double>(passes_done_++)](double share) {
      progress_.show((done + share) /
                     static_cast<double>(schemas_.size() * (needs_extent() ? 3 : 2)));
    };
    std::optional<query::JobFilter> job;
    if (job_id_) job.emplace(*job_id_, *store_, schema, selection);
    selection.accepts = [&](const query::SampleHead& head) {
      return (!job || job->accepts(head)) && wanted(head);
    };
    store_->read(selection, [&](Sample& sample) {
      if (!job || job->narrow(sample)) visit(sample);
      return true;
    });
  }

  /// So that one which was silent throughout has a line too.
  std::vector<std::string> nodes_asked_for() const try {
    return scope_.nodes && !job_id_ ? scope_.nodes->expand(max_silent_nodes)
                                    : std::vector<std::string>();
  } catch (const UsageError&) {
    return {};
  }

  Selection selection_for(const SchemaSummary& schema) const {
    Selection selection = scope_;
    for (const Plot& plot : plots_) {
      if (plot.schema == schema.name)
        selection.metrics.insert(selection.metrics.end(), plot.metrics.begin(), plot.metrics.end());
    }
    return selection;
  }

  bool needs_extent() const { return job_id_ || scope_.period.since == Nanos::min(); }

  /// That of the job's samples, or of all nodes' samples, so that a node's silence shows as a gap.
  std::optional<Period> find_extent() {
    Extent extent;
    for (const SchemaSummary& schema : schemas_) {
      if (job_id_) {
        // On a shared node, only a sample's rows tell whether it is the job's.
        const auto see_unless_shared = [&](const query::SampleHead& head) {
          if (!head.job_id.empty()) extent.see(head.producer, head.time, true);
          return head.job_id.empty();
        };
        read(schema, selection_for(schema), see_unless_shared, [&](const Sample& sample) {
          extent.see(sample.set->producer.name, sample.time, true);
        });
        continue;
      }
      const auto see = [&](const query::SampleHead& head) {
        extent.see(head.producer, head.time,
                   !scope_.nodes || scope_.nodes->contains(head.producer));
        return false;
      };
      read(schema, {.period = scope_.period, .metrics = query::no_metrics()}, see,
           [](const Sample&) {});
    }
    const std::optional<Extent::Found> found = extent.find(wall_now());
    if (!found) return std::nullopt;
    if (found->left_out > 0) {
      progress_.erase();
      log("{} samples are left out, since their times are far from the others', as when a clock is "
          "wrong; --node, or --since with --until, draws them",
          found->left_out);
    }
    return found->period;
  }

  /// The job's, or as given, or else that of the samples.
  Period find_period() {
    if (job_id_) {
      if (const std::optional<Period> extent = find_extent()) return *extent;
      fail("no stored sample belongs to job {}", *job_id_);
    }
    Period stored{Nanos::max(), Nanos::min()};
    for (const SchemaSummary& schema : schemas_) {
      if (!schema.first || !schema.last) continue;
      stored = {std::min(stored.since, *schema.first), std::max(stored.until, *schema.last + 1ms)};
    }
    if (stored.since >= stored.until) fail("the store has no samples to draw");

    const Period& given = scope_.period;
    Period period{given.since, stored.until};
    if (needs_extent()) period = find_extent().value_or(stored);
    // An outage that goes on is a gap too, and a node whose clock is ahead must not squeeze the
    // rest.
    if (const Nanos now = wall_now(); period.since < now) {
      period.until = needs_extent() ? std::min(period.until, now) : now;
    }
    if (given.until != Nanos::max()) period.until = given.until;
    if (period.since >= period.until) {
      fail("no stored sample matches; there are some from {} to {}", format_time(stored.since),
           format_time(stored.until));
    }
    return period;
  }

  /// A first pass takes only the times of the samples. The second reads just a few for each column,
  /// which is exact for counters, since they hold all that happened between.
  void fill(const SchemaSummary& schema, Period period, std::vector<Panel>& panels) {
    Selection selection = selection_for(schema);
    selection.period = period;
    std::map<std::tuple<std::string, std::string, uint64_t>, Trail> trails;
    const auto trail_of = [&](const query::SampleHead& head) -> Trail& {
      uint64_t epoch = 0;
      std::from_chars(head.epoch.begin(), head.epoch.end(), epoch, 16);
      return trails[{std::string(head.producer), std::string(head.set), epoch}];
    };
    const auto see = [&](const query::SampleHead& head) {
      Trail& trail = trail_of(head);
      trail.coverage.see(head.time);
      trail.parts.see(head.seq, head.time);
      trail.last_seq = std::max(trail.last_seq, head.seq);
      return false;
    };
    read(schema, selection, see, [](const Sample&) {});
    for (auto& [name, trail] : trails) {
      trail.coverage.finish();
      trail.parts.finish();
    }

    const Axis slots{period, columns * (schema.has_rows() ? 1 : 4)};
    const auto choose = [&](const query::SampleHead& head) {
      Trail& trail = trail_of(head);
      std::optional<Nanos>& chosen = trail.run_of(head.seq).chosen;
      const bool wanted = !chosen || slots.column_of(head.time) != slots.column_of(*chosen) ||
                          trail.coverage.has_gap(*chosen, head.time) || trail.ends_run(head.seq);
      if (wanted) chosen = head.time;
      return wanted;
    };
    derive::Rates rates;
    read(schema, selection, choose, [&](Sample& sample) {
      Trail& trail = trails[{sample.set->producer.name, sample.set->name, sample.set->epoch}];
      const auto reaches = [&](Nanos from) { return !trail.coverage.has_gap(from, sample.time); };
      const Nanos from = trail.drawn && reaches(*trail.drawn) ? *trail.drawn : sample.time;
      Sample& held = trail.run_of(sample.seq).held;
      std::optional<Sample> of_rates;
      for (Panel& panel : panels) {
        if (panel.plot().schema != schema.name) continue;
        if (!panel.plot().needs_rates) panel.add(sample, from);
        if (!panel.plot().needs_rates || !held.set || !reaches(held.time)) continue;
        if (!of_rates) of_rates = rates.between(held, sample);
        if (of_rates) panel.add(*of_rates, held.time);
      }
      trail.drawn = sample.time;
      held = trail.ends_run(sample.seq) ? Sample() : std::move(sample);
    });
  }

  Selection scope_;
  std::optional<std::string> job_id_;
  std::unique_ptr<query::StoreReader> store_;
  std::vector<SchemaSummary> schemas_;
  std::vector<Plot> plots_;
  query::Progress progress_;
  size_t passes_done_ = 0;
};

int report_command(const cli::Words& words) {
  std::vector<cli::Flag> flags = {query::store_flag(),
                                  {"output", "FILE.html", "the file to write"}};
  for (cli::Flag& flag : query::scope_flags()) flags.push_back(std::move(flag));
  flags.push_back(
      {"plot", "SCHEMA[:PATTERN]", "draw these metrics, in place of the usual ones", "", true});
  const cli::Arguments arguments(
      {.usage = "tessera report --store PATH-or-URL --output FILE.html [OPTION...]",
       .description = "Draws a time range or one job, as one HTML file that needs nothing else.",
       .flags = std::move(flags)},
      words);
  const std::string output = arguments.text("output");
  // Before the long part, and lest a slip of the hand put the page in place of the database.
  if (output.empty() || std::filesystem::is_directory(output))
    fail<UsageError>("--output: '{}' cannot be a file", output);
  if (access(path_exists(output) ? output.c_str() : parent_of(absolute_path(output)).c_str(),
             W_OK) != 0) {
    fail<UsageError>("--output: cannot write '{}'", output);
  }
  if (std::error_code ignored;
      std::filesystem::equivalent(output, arguments.text("store"), ignored)) {
    throw UsageError("--output names the store itself");
  }
  const std::string page = Reporter(arguments).run();
  std::ofstream file(output, std::ios::binary);
  if (!file.write(page.data(), std::ssize(page)).flush()) throw_errno("cannot write " + output);
  log("wrote {}, of {}", output, format_size(page.size()));
  return 0;
}

}  // namespace
}  // namespace tessera::report

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::report::report_command);
}
