// The history store's size and queries, beside sqlite's and VictoriaMetrics'.
#include <json/reader.h>

#include <filesystem>
#include <thread>

#include "core/base/units.hpp"
#include "stores/history/sink.hpp"
#include "stores/readers.hpp"
#include "tests/bench/bench.hpp"
#include "tests/bench/history.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/model/modelled_node.hpp"
#include "tests/stores/rig/store_rig.hpp"

namespace tessera::test {
namespace {

using Take = std::function<void(const Sample&)>;
/// Gives its samples, and calls its second argument now and then with the time that it has reached.
using Feed = std::function<void(const Take&, const std::function<void(Nanos)>&)>;

Feed modelled(int nodes, Nanos since, Nanos until) {
  return [=](const Take& take, const auto& reached) {
    model_site(nodes, since, until, take, reached);
  };
}

uintmax_t bytes_under(const std::string& directory) {
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory))
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return bytes;
}

void write_history(const std::string& directory, const Feed& feed) {
  const auto sink = stores::open_history_sink(directory);
  feed([&](const Sample& sample) { sink->write(sample); },
       [&](Nanos time) { sink->reached(time); });
  sink->finish();
}

void write_plugin(const std::string& plugin, const Words& options, const Feed& feed) {
  StoreRig store(plugin, options);
  size_t samples = 0;
  const auto write = [&](const Sample& sample) {
    store->write(sample);
    if (++samples % 1000 == 0) store->commit("c");
  };
  feed(write, {});
  store->commit("c");
  if (const std::string problem = store->health().problem; !problem.empty())
    fail("{}: {}", plugin, problem);
}

class VictoriaMetrics {
 public:
  static constexpr const char* program = "victoria-metrics";

  explicit VictoriaMetrics(const std::string& directory)
      : process_({program, "-storageDataPath=" + directory, "-httpListenAddr=" + address_,
                  "-retentionPeriod=100y", "-search.disableCache"}) {
    if (!eventually([&] { return bool{connect_to(address_)}; })) fail("{}", process_.err());
  }

  /// Returns once its parts are merged.
  void write(const Feed& feed) {
    write_plugin("remote_write", {"url=http://" + address_ + "/api/v1/write"}, feed);
    get("/internal/force_flush");
    get("/internal/force_merge");
    if (!eventually(
            [&] { return process_.err().find("successfully finished") != std::string::npos; },
            10min))
      fail("VictoriaMetrics did not merge: {}", process_.err());
  }

  std::string get(const std::string& path, const Words& parameters = {}) const {
    Words command = {"curl", "-sfG", "--noproxy", "*", "http://" + address_ + path};
    for (const std::string& parameter : parameters)
      command.insert(command.end(), {"--data-urlencode", parameter});
    const Outcome outcome = Process(command).wait(10min);
    if (outcome.status != 0) fail("VictoriaMetrics refused {}", path);
    return outcome.out;
  }

  Nanos cpu() const { return usage_of({process_.pid()}).cpu; }

 private:
  std::string address_ = free_address();
  Process process_;
};

/// All that a store holds, in the order of time.
std::vector<Sample> samples_in(const std::string& store) {
  std::vector<Sample> samples;
  const auto reader = stores::open_reader({store});
  for (const analysis::SchemaSummary& schema : reader->schemas())
    reader->read({schema.name},
                 {[&](Sample& sample) { return samples.push_back(std::move(sample)), true; }});
  std::stable_sort(samples.begin(), samples.end(),
                   [](auto& one, auto& other) { return one.time < other.time; });
  return samples;
}

std::string seconds_of(Nanos time) {
  return std::to_string(time / 1s);
}

}  // namespace

QueryCost time_query(const Words& arguments, int runs) {
  QueryCost best{.seconds = 1e9};
  Words command = {"time", "--format=\n%M", build_path("bin/tessera"), "query", "--format", "csv"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  for (int run = 0; run < runs; ++run) {
    const Nanos start = steady_now();
    Process process(command);
    while (process.running()) std::this_thread::sleep_for(200us);
    const double seconds = to_seconds(steady_now() - start);
    const Outcome outcome = process.wait();
    if (outcome.status != 0 || outcome.out.empty()) fail("a query failed: {}", outcome.err);
    const size_t last_line = outcome.err.rfind('\n', outcome.err.size() - 2);
    best = {std::min(best.seconds, seconds), std::stod(outcome.err.substr(last_line)) / 1024,
            count_of(outcome.out, "\n") - 1};
  }
  return best;
}

void bench_history_size(const std::string& store) {
  const Nanos until = wall_now() / 1h * 1h;
  std::vector<Sample> samples;
  if (store.empty())
    model_site(16, until - 1h, until, [&](const Sample& sample) { samples.push_back(sample); });
  if (!store.empty()) samples = samples_in(store);
  double values = 0;
  for (const Sample& sample : samples) {
    const SetInfo& set = *sample.set;
    const auto count = [&](const std::vector<Metric>& metrics, size_t first) {
      for (const Metric& metric : metrics) {
        values +=
            sample.cells().has(first) ? std::max(1U, metric.is_array() ? metric.length : 0) : 0;
        first += metric.cells();
      }
    };
    count(set.schema->metrics, 0);
    for (size_t row = 0; row < set.row_count(); ++row)
      count(set.schema->row_metrics, set.first_cell_of_row(row));
  }
  const Feed feed = [&](const Take& take, const auto&) {
    std::for_each(samples.begin(), samples.end(), take);
  };

  fmt::print("{}: {:.0f} values.\n\n{:44}{:>14}{:>18}\n",
             store.empty() ? "16 modelled nodes for an hour" : store, values, "", "bytes a value",
             "CPU, ns a value");
  const Scratch site;
  const auto print = [&](const char* name, uintmax_t bytes, std::optional<Nanos> cpu) {
    fmt::print("{:44}{:14.3f}{:>18}\n", name, static_cast<double>(bytes) / values,
               cpu ? fmt::format("{:.0f}", 1e9 * to_seconds(*cpu) / values) : "");
  };
  const auto cpu_of = [](const std::function<void()>& action) {
    const Nanos before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    action();
    return read_clock(CLOCK_PROCESS_CPUTIME_ID) - before;
  };
  Nanos cpu = cpu_of([&] { write_history(site / "history", feed); });
  print("history, with rollups, indexes and all", bytes_under(site / "history"), cpu);
  print("  its raw samples", bytes_under(site / "history/raw"), {});
  cpu = cpu_of([&] { write_plugin("sqlite", {"path=" + site / "sqlite/db"}, feed); });
  print("sqlite", bytes_under(site / "sqlite"), cpu);
  if (!find_program(VictoriaMetrics::program)) return;
  VictoriaMetrics victoria(site / "victoria");
  victoria.write(feed);
  print("VictoriaMetrics, with its index",
        bytes_under(site / "victoria/data") + bytes_under(site / "victoria/indexdb"),
        victoria.cpu());
  print("  its data", bytes_under(site / "victoria/data"), {});
}

void bench_history_queries(int nodes, int few_nodes) {
  const Scratch site;
  const Nanos until = wall_now() / 1h * 1h;
  const double scale = static_cast<double>(nodes) / few_nodes;
  fmt::print(
      "Figures at 5 minutes. The times marked * are measured on a share of the data, and "
      "multiplied by {:.0f}.\n\n"
      "{:52}{:>10}{:>11}{:>7}{:>9}\n",
      scale, "", "seconds", "x history", "MiB", "samples");
  const auto print = [](const std::string& name, QueryCost cost, double times, QueryCost history) {
    fmt::print("{:52}{:10.3f}{:11.1f}{:7.0f}{:9}\n", name, cost.seconds * times,
               cost.seconds * times / history.seconds, cost.mib, cost.lines);
  };
  const auto compare = [&](const std::string& title, const std::string& name, const Feed& all,
                           const Feed& share, Nanos share_since) {
    write_history(site / name, all);
    const Words figures = {"figures", "--every", "5m", "--store"};
    const auto figures_of = [&](const std::string& store, int runs) {
      Words arguments = figures;
      arguments.push_back(site / store);
      return time_query(arguments, runs);
    };
    const QueryCost history = figures_of(name, 3);
    print(title + ", history", history, 1, history);
    write_plugin("sqlite", {"path=" + site / "sqlite/db"}, share);
    print("  sqlite *", figures_of("sqlite/db", 1), scale, history);
    site.remove("sqlite");
    if (!find_program(VictoriaMetrics::program)) return;
    VictoriaMetrics victoria(site / (name + "-victoria"));
    victoria.write(share);
    const Nanos start = steady_now();
    const std::string answer = victoria.get(
        "/api/v1/query_range",
        {R"(query=1 - avg by (producer) (rate({__name__=~"tessera_cpustat.*_idle_.*",cpu!="cpu"}[5m])))",
         "start=" + seconds_of(share_since + 5min), "end=" + seconds_of(until), "step=300"});
    print("  VictoriaMetrics, on that share, and of CPUs alone",
          {to_seconds(steady_now() - start), 0, count_of(answer, "\"]")}, 1, history);
  };
  compare(fmt::format("{} nodes for two hours", nodes), "cluster",
          modelled(nodes, until - 2h, until), modelled(few_nodes, until - 2h, until), until - 2h);
  const Nanos month_share = 30 * std::chrono::seconds(24h) * few_nodes / nodes;
  compare("One node for 30 days", "month", modelled(1, until - 30 * 24h, until),
          modelled(1, until - month_share, until), until - month_share);

  write_history(site / "smaller cluster", modelled(nodes / 10, until - 2h, until));
  write_history(site / "three days", modelled(1, until - 3 * 24h, until));
  const auto last_hour = [&](const std::string& store) {
    return time_query({"meminfo", "--node", ModelledNode::name_of(0), "--since",
                       seconds_of(until - 1h), "--store", site / store},
                      20);
  };
  const QueryCost of_few = last_hour("smaller cluster");
  print(fmt::format("One node's last hour of meminfo, among {} nodes", nodes / 10), of_few, 1,
        of_few);
  print(fmt::format("  among {}", nodes), last_hour("cluster"), 1, of_few);
  const QueryCost of_days = last_hour("three days");
  print("  after 3 days", of_days, 1, of_days);
  print("  after 30 days", last_hour("month"), 1, of_days);
}

}  // namespace tessera::test
