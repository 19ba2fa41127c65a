#include <algorithm>
#include <filesystem>

#include "apps/derive/rates.hpp"
#include "apps/query/arguments.hpp"
#include "apps/query/job_filter.hpp"
#include "apps/query/progress.hpp"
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

/// Tells from when a sample stands for its set: since the one before, unless there is a gap.
class Coverage {
 public:
  Nanos start_of(const Sample& sample) {
    Last& last = by_set_[{sample.set->producer.name, sample.set->name}];
    const Nanos step = sample.time - last.time;
    const bool follows = last.epoch == sample.set->epoch && last.seq + 1 == sample.seq;
    // seq goes on over a pause, which shows only in the time.
    const bool in_step = follows && (last.step == 0ns || step <= last.step * 5 / 2);
    last = {sample.set->epoch, sample.seq, sample.time, follows ? step : last.step};
    return in_step ? sample.time - step : sample.time;
  }

 private:
  struct Last {
    std::optional<uint64_t> epoch;
    uint64_t seq = 0;
    Nanos time{};
    Nanos step{};
  };
  std::map<std::pair<std::string, std::string>, Last> by_set_;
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
    if (plots_.size() > max_plots) fail<UsageError>("--plot: {} plots are over the limit of {}", plots_.size(), max_plots);
    if (plots_.empty()) plots_ = default_plots(schemas_);
    std::erase_if(schemas_, [&](const SchemaSummary& schema) {
      return std::none_of(plots_.begin(), plots_.end(), [&](const Plot& plot) { return plot.schema == schema.name; });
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
    return render_page(job_id_ ? "Job " + *job_id_ : "Tessera report", axis, panels);
  }

 private:
  /// Calls visit(sample) for those of the job, if there is one, that `wanted` passes.
  void read(const SchemaSummary& schema, Selection selection, const std::function<bool(Nanos)>& wanted,
            const std::function<void(Sample&)>& visit) {
    selection.schema = schema.name;
    selection.on_progress = [this, done = static_cast<double>(passes_done_++)](double share) {
      progress_.show((done + share) / static_cast<double>(schemas_.size() * (job_id_ ? 2 : 1)));
    };
    std::optional<query::JobFilter> job;
    if (job_id_) {
      job.emplace(*job_id_, *store_, schema, selection);
      selection.accepts = [&](const query::SampleHead& head) { return wanted(head.time) && job->accepts(head); };
    }
    store_->read(selection, [&](Sample& sample) {
      if (!job || job->narrow(sample)) visit(sample);
      return true;
    });
  }

  Selection selection_for(const SchemaSummary& schema) const {
    Selection selection = scope_;
    for (const Plot& plot : plots_) {
      if (plot.schema == schema.name) selection.metrics.insert(selection.metrics.end(), plot.metrics.begin(), plot.metrics.end());
    }
    return selection;
  }

  /// An end that was not given is that of the samples, or of the job.
  Period find_period() {
    Period seen{Nanos::max(), Nanos::min()};
    const auto include = [&](Nanos time) { seen = {std::min(seen.since, time), std::max(seen.until, time + 1ms)}; };
    for (const SchemaSummary& schema : schemas_) {
      if (job_id_) {
        read(schema, selection_for(schema), [&](Nanos time) { return time < seen.since || time >= seen.until; },
             [&](const Sample& sample) { include(sample.time); });
      } else if (schema.first && schema.last) {
        include(*schema.first);
        include(*schema.last);
      }
    }
    if (seen.since >= seen.until) fail("{}", job_id_ ? "no stored sample belongs to job " + *job_id_ : "the store has no samples to draw");
    const Period& given = scope_.period;
    const Period period{!job_id_ && given.since != Nanos::min() ? given.since : seen.since,
                        !job_id_ && given.until != Nanos::max() ? given.until : seen.until};
    if (period.since >= period.until) {
      fail("no stored sample matches; there are some from {} to {}", format_time(seen.since), format_time(seen.until));
    }
    return period;
  }

  void fill(const SchemaSummary& schema, Period period, std::vector<Panel>& panels) {
    Selection selection = selection_for(schema);
    selection.period = period;
    derive::Rates rates;
    Coverage coverage;
    const bool needs_rates = std::any_of(plots_.begin(), plots_.end(), [&](const Plot& plot) { return plot.schema == schema.name && plot.needs_rates; });
    read(schema, selection, [](Nanos) { return true; }, [&](Sample& sample) {
      const Nanos from = coverage.start_of(sample);
      const std::optional<Sample> of_rates = needs_rates ? rates.next(sample) : std::nullopt;
      for (Panel& panel : panels) {
        if (panel.plot().schema != schema.name) continue;
        if (!panel.plot().needs_rates) panel.add(sample, from);
        if (panel.plot().needs_rates && of_rates) panel.add(*of_rates, from);
      }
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
  std::vector<cli::Flag> flags = {query::store_flag(), {"output", "FILE.html", "the file to write"}};
  for (cli::Flag& flag : query::scope_flags()) flags.push_back(std::move(flag));
  flags.push_back({"plot", "SCHEMA[:PATTERN]", "draw these metrics, in place of the usual ones", "", true});
  const cli::Arguments arguments(
      {.usage = "tessera report --store PATH-or-URL --output FILE.html [OPTION...]",
       .description = "Draws a time range or one job, as one HTML file that needs nothing else.",
       .flags = std::move(flags)},
      words);
  const std::string output = arguments.text("output");
  // Before the long part, and lest a slip of the hand put the page in place of the database.
  if (output.empty() || access(parent_of(absolute_path(output)).c_str(), W_OK) != 0) {
    fail<UsageError>("--output: cannot write in the folder of '{}'", output);
  }
  if (std::error_code ignored; std::filesystem::equivalent(output, arguments.text("store"), ignored)) {
    throw UsageError("--output names the store itself");
  }
  const std::string page = Reporter(arguments).run();
  write_at(open_file(output, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(), page, 0, output);
  log("wrote {}, of {}", output, format_size(page.size()));
  return 0;
}

}  // namespace
}  // namespace tessera::report

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::report::report_command);
}
