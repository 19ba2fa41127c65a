// The history store answers random queries as the sqlite store does, whichever of its parts holds
// the samples.
#include <filesystem>
#include <random>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/stores/history/fixture.hpp"

namespace tessera::test {
namespace {

using analysis::Query;
using analysis::Statistic;

constexpr Nanos first_time = midnight - 80min;
constexpr Nanos last_time = midnight + 100min;

/// Sets that go wrong in every way that a rate or a step must allow for.
class TroubledSite {
 public:
  explicit TroubledSite(uint64_t seed) : random_(seed) {}

  uint64_t below(uint64_t limit) { return random_() % limit; }
  template <class Item>
  Item any_of(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

  /// In the order of time.
  Samples samples() {
    Schema cpustat{"cpustat", {counter("ctxt", "events", "h")}, "cpu"};
    for (const char* name : {"user", "system", "idle"})
      cpustat.row_metrics.push_back(counter(name, "jiffies", "h"));
    const Schema netdev{"netdev",
                        {},
                        "interface",
                        {counter("rx_bytes", "bytes", "h"), counter("tx_bytes", "bytes", "h")}};
    const Schema mixed{"mixed",
                       {counter("narrow", "", "h", Type::u16),
                        gauge("signed", "", "h", Type::s32),
                        gauge("speed", "bytes/s", "h", Type::f64),
                        gauge("state", "code", "h"),
                        counter("seconds", "s", "h", Type::f64),
                        text("word", 12, "h"),
                        {"pair", Type::u64, Kind::gauge, "", "h", 2}},
                       "item",
                       {gauge("level", "", "h"), counter("done", "", "h")}};
    Samples all;
    for (const char* node : {"n1", "n2", "n3"}) {
      add_set(all, node, cpustat, 30s, {"cpu", "cpu0", "cpu1"});
      add_set(all, node, netdev, 1min, {"eth0", "eth1", "lo"});
      add_set(all, node,
              {"meminfo", {gauge("MemTotal", "kB", "h"), gauge("MemAvailable", "kB", "h")}}, 45s,
              {});
      add_set(all, node, {"rapl", {}, "zone", {counter("energy", "microjoules", "h")}}, 30s,
              {"package-0"});
      add_set(all, node, {"nvml", {}, "gpu", {gauge("power", "microwatts", "h")}}, 1min,
              {"gpu0", "gpu1"});
      add_set(all, node, mixed, node[1] == '3' ? Nanos(7min) : Nanos(40s), {"a", "b", "c"});
    }
    std::stable_sort(all.begin(), all.end(),
                     [](auto& one, auto& other) { return one.time < other.time; });
    return all;
  }

  Query query() {
    Query query{{any_of<std::string>(
        {"cpustat", "netdev", "mixed", "mixed", "meminfo", "figures", "figures"})}};
    analysis::Selection& selection = query.selection;
    const auto moment = [&] {
      const Nanos grain = any_of<Nanos>({1s, 5min, 1h});
      return (first_time + static_cast<int64_t>(below(180 * 60)) * 1s) / grain * grain;
    };
    if (below(2) == 0) selection.period.since = moment();
    if (below(2) == 0) selection.period.until = std::max(moment(), selection.period.since);
    if (below(3) == 0)
      selection.nodes = HostList(any_of<std::string>({"n1", "n[2-3]", "n[2-999]"}));
    if (selection.schema == "mixed" && below(2) == 0)
      selection.metrics = {"s*", any_of<std::string>({"level", "done", "word"})};
    if (selection.schema == "figures" && below(2) == 0)
      selection.metrics = {any_of<std::string>({"power", "cpu_busy", "ne*"})};
    if (selection.schema == "netdev" && below(2) == 0) selection.rows = {"eth1"};
    if (selection.schema == "mixed" && selection.metrics.empty() && below(2) == 0)
      selection.rows = {"c"};
    if (below(5) > 0) query.step = any_of<Nanos>({90s, 5min, 5min, 15min, 1h, 1h, 24h});
    if (query.step)
      query.statistic =
          any_of<Statistic>({Statistic::mean, Statistic::mean, Statistic::min, Statistic::max});
    query.rate = below(2) == 0;
    if (below(10) == 0) query.job = "2";
    if (below(4) == 0) {
      query.limit = static_cast<int64_t>(1 + below(20));
      selection.newest_first = below(2) == 0;
    }
    return query;
  }

 private:
  std::string next_value(const Metric& metric, uint64_t& total) {
    if (below(60) == 0) return "-";
    if (metric.type == Type::text) return std::string(below(13), 'w');
    if (metric.type == Type::s32) return std::to_string(static_cast<int>(below(100)) - 50);
    total = !metric.is_counter() || below(300) == 0 ? below(1000) : total + below(3000);
    if (metric.type == Type::f64) return std::to_string(static_cast<double>(total) / 7);
    return std::to_string(metric.type == Type::u16 ? total % 65'536 : total);
  }

  void add_set(Samples& all, const std::string& node, Schema schema, Nanos interval,
               const Words& all_rows) {
    std::map<std::string, uint64_t> totals;
    Words rows = all_rows;
    uint64_t epoch = 1;
    uint64_t seq = 0;
    for (Nanos tick = first_time; tick < last_time; tick += interval) {
      const uint64_t dice = below(250);
      if (dice == 0) seq = 0, ++epoch;
      if (dice == 1) ++seq, tick += interval;  // a lost sample
      if (dice == 2) tick += 11min;            // a pause
      if (dice == 3) tick -= interval / 3;     // a step of the clock
      if (dice >= 4 && dice < 12 && all_rows.size() > 2)
        rows = {all_rows.begin() + static_cast<ptrdiff_t>(below(2)),
                all_rows.end() - static_cast<ptrdiff_t>(below(2))};
      if (schema.name == "meminfo" && tick > midnight && schema.metrics.size() == 2)
        schema.metrics.insert(schema.metrics.begin(), gauge("Added", "kB", "h"));
      SampleSpec spec{schema, {}, rows, ++seq, tick + Nanos(below(1'000'000)), node};
      for (const Field& field : fields_of(schema.metrics))
        spec.values.push_back(next_value(*field.metric, totals[field.name]));
      for (const std::string& row : rows) {
        for (const Metric& metric : schema.row_metrics)
          spec.values.push_back(next_value(metric, totals[row + metric.name]));
      }
      if (const int64_t job = (tick - first_time) / 37min; job % 4 != 3)
        spec.job_id = std::to_string(job);
      Sample& sample = all.emplace_back(sample_of(spec));
      SetInfo set = *sample.set;
      set.epoch = epoch;
      set.interval = node == "n2" ? 0s : interval;
      sample.set = make_set(std::move(set));
    }
  }

  std::mt19937_64 random_;
};

std::string describe(const Query& query) {
  const analysis::Selection& selection = query.selection;
  return fmt::format(
      "{} from {} to {}, metrics {}, rows {}, step {}, statistic {}, rate {}, job {}, limit {}, "
      "last {}",
      selection.schema, format_time(selection.period.since), format_time(selection.period.until),
      join(selection.metrics, ","), join(selection.rows, ","),
      format_duration(query.step.value_or(0s)), static_cast<int>(query.statistic), query.rate,
      query.job.value_or("-"), query.limit, selection.newest_first);
}

struct TwoStores : HistorySite {
  void add_to_sqlite(const Samples& samples) {
    StoreRig store("sqlite", {"path=" + database});
    append(store, samples);
  }

  void check_answers(TroubledSite& site, const std::function<bool(const Query&)>& is_asked = {}) {
    size_t samples = 0;
    for (int left = full_run() ? 300 : 40; left > 0;) {
      const Query query = site.query();
      if (is_asked && !is_asked(query)) continue;
      --left;
      CAPTURE(describe(query));
      const Samples expected = test::ask(database, query).samples;
      const std::string difference = first_difference(ask(query).samples, expected);
      CAPTURE(difference);
      CHECK(difference.empty());
      samples += expected.size();
    }
    CHECK(samples > 100);
  }

  std::string database = scratch / "metrics.db";
};

uint64_t seed() {
  const char* chosen = getenv("TESSERA_CHAOS_SEED");
  return chosen != nullptr ? std::stoul(chosen) : 4110;
}

TEST_CASE_METHOD(TwoStores,
                 "history answers as sqlite does, also after a backlog that is days late") {
  CAPTURE(seed());
  TroubledSite site(seed());
  Samples early;
  Samples late;
  for (Sample& sample : site.samples()) {
    // One node's outage spans midnight, and another's ends with an hour.
    const std::string& node = sample.set->producer.name;
    const bool is_late =
        (node == "n1" && sample.time > midnight - 22min && sample.time < midnight + 8min) ||
        (node == "n3" && sample.time > midnight + 30min && sample.time < midnight + 1h);
    (is_late ? late : early).push_back(std::move(sample));
  }
  StoreRig store = open();
  add_to_sqlite(early);
  append(store, early);
  {
    INFO("all is fresh");
    check_answers(site);
  }
  finish_hours(store);
  {
    INFO("all hours are finished");
    check_answers(site);
  }
  pass(3 * day);
  add_to_sqlite(late);
  append(store, late);
  append(store, {early.begin(), early.begin() + 500});
  {
    INFO("the backlog and some repeats are fresh");
    check_answers(site);
  }
  finish_hours(store);
  INFO("the backlog is in the blocks");
  check_answers(site);
}

TEST_CASE_METHOD(TwoStores,
                 "history rolls up the figures of an unfinished hour as sqlite computes them") {
  CAPTURE(seed());
  TroubledSite site(seed() + 1);
  const Samples all = site.samples();
  StoreRig store = open();
  // The last hour comes a few minutes at a time, as from live nodes.
  auto next = all.begin();
  for (const Nanos until : {midnight + 67min, midnight + 70min + 1s, midnight + 83min}) {
    const auto end =
        std::find_if(next, all.end(), [&](const Sample& sample) { return sample.time >= until; });
    add_to_sqlite({next, end});
    append(store, {next, end});
    next = end;
    pass(30s);
    const std::string rolled_up =
        fmt::format("SELECT count(*) FROM blocks WHERE since_ns >= {}", (until - 11min).count());
    REQUIRE(
        settles(store, [&](const StoreHealth&) { return number_in("head.db", rolled_up) > 0; }));
  }
  check_answers(site, [](const Query& query) {
    return query.selection.schema == "figures" && query.step >= 5min;
  });
}

TEST_CASE_METHOD(TwoStores,
                 "history's rollups answer as sqlite does when the raw samples are gone") {
  CAPTURE(seed());
  TroubledSite site(seed() + 2);
  const Samples all = site.samples();
  add_to_sqlite(all);
  copy_in(all);
  for (const auto& [tier, step] : {std::pair<std::string, Nanos>{"raw", 5min}, {"5m", 1h}}) {
    CAPTURE(tier);
    std::filesystem::remove_all(path + "/" + tier);
    check_answers(site, [grain = step](const Query& query) {
      const auto [since, until] = query.selection.period;
      // Raw samples give no rate at the start of a period, and rollups do.
      const bool is_whole = since == Nanos::min() && until == Nanos::max();
      const bool is_aligned = (since == Nanos::min() || since % grain == 0ns) &&
                              (until == Nanos::max() || until % grain == 0ns);
      return query.step && *query.step % grain == 0ns && !query.job &&
             query.selection.rows.empty() &&
             (query.rate ? is_whole && query.statistic == Statistic::mean : is_aligned);
    });
  }
}

}  // namespace
}  // namespace tessera::test
