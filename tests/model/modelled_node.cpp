#include "tests/model/modelled_node.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/format.hpp"
#include "core/base/text.hpp"

namespace tessera::test {
namespace {

constexpr size_t cpus = 128;
constexpr uint64_t jiffies = 1000;  // of one CPU in an interval
constexpr uint64_t memory_kb = 256 << 20;

enum Set : uint8_t { cpustat, meminfo, vmstat, loadavg, netdev, jobs, rapl };

/// The named metrics, and then numbered ones up to `count`.
std::vector<Metric> metrics(const char* names, Kind kind, const char* unit, size_t count = 0) {
  std::vector<std::string> all = split(names, ' ');
  while (all.size() < count) all.push_back(fmt::format("other_{}", all.size()));
  std::vector<Metric> list;
  list.reserve(all.size());
  for (const std::string& name : all) list.push_back({name, Type::u64, kind, unit, "Modelled"});
  return list;
}

std::vector<Metric> operator+(std::vector<Metric> one, const std::vector<Metric>& other) {
  one.insert(one.end(), other.begin(), other.end());
  return one;
}

std::vector<std::pair<SchemaPtr, LabelsPtr>> layouts() {
  using enum Kind;
  std::vector<std::string> cpu_rows = {"cpu"};
  for (size_t cpu = 0; cpu < cpus; ++cpu) cpu_rows.push_back(fmt::format("cpu{}", cpu));
  std::vector<Metric> loads = metrics("load1min load5min load15min", gauge, "tasks");
  for (Metric& load : loads) load.type = Type::f64;
  std::vector<Metric> events = metrics("pgfault pgfree pgpgin pgpgout", counter, "events", 199);
  for (size_t i = 4; i < 40; ++i)
    events[i] = {events[i].name, Type::u64, gauge, "pages", "Modelled"};
  std::rotate(events.begin(), events.begin() + 4, events.begin() + 40);

  const std::pair<Schema, std::vector<std::string>> all[] = {
      {{"cpustat", metrics("ctxt", counter, "events") + metrics("btime procs_running", gauge, ""),
        "cpu",
        metrics("user nice system idle iowait irq softirq steal guest guest_nice", counter,
                "jiffies")},
       cpu_rows},
      {{"meminfo", metrics("MemTotal MemAvailable MemFree Cached Dirty Slab", gauge, "kB", 56)},
       {}},
      {{"vmstat", events}, {}},
      {{"loadavg", loads + metrics("runnable scheduling_entities newest_pid", gauge, "tasks")}, {}},
      {{"netdev",
        {},
        "interface",
        metrics("rx_bytes tx_bytes", counter, "bytes") +
            metrics("rx_packets tx_packets", counter, "packets", 14)},
       {"eth0", "eth1", "ib0", "lo"}},
      {{"jobs", metrics("job_count", gauge, "jobs"), "job",
        std::vector{text("user", 32, "Modelled"), text("cpus", 64, "Modelled")} +
            metrics("cpu_count", gauge, "cpus") + metrics("cpu_time", counter, "microseconds") +
            metrics("memory_anon memory_used memory_limit", gauge, "bytes") +
            metrics("oom_kills", counter, "events")},
       {}},
      {{"rapl",
        {},
        "zone",
        metrics("energy", counter, "microjoules") + metrics("gaps", counter, "events")},
       {"package-0", "package-1"}}};
  std::vector<std::pair<SchemaPtr, LabelsPtr>> shared;
  for (const auto& [schema, labels] : all)
    shared.emplace_back(share_schema(schema), share_labels(labels));
  return shared;
}

/// Every value is present, and 0.
void declare(Sample& sample, SetInfo set) {
  sample.reset(make_set(std::move(set)));
  tessera_set cells = sample.writable();
  for (size_t cell = 0; cell < sample.set->cell_count(); ++cell) tessera_put(&cells, cell, 0);
}

}  // namespace

std::string ModelledNode::name_of(int number) {
  return fmt::format("nid{:05}", number);
}

ModelledNode::ModelledNode(int number) : number_(number), random_(number) {
  static const auto all = layouts();
  for (const auto& [schema, labels] : all) {
    declare(samples_.emplace_back(),
            {{name_of(number), 1}, schema->name, random_(), model_interval, schema, labels});
  }
  std::vector<uint64_t>& times = samples_[cpustat].words;
  times[0] = below(1'000'000'000);
  times[1] = 1'700'000'000 + below(1'000'000);
  for (size_t first = 13; first < samples_[cpustat].set->cell_count(); first += 10) {
    for (const size_t cell : {0, 3}) times[first + cell] = below(100'000'000);
    for (const size_t cell : {2, 4, 6}) times[first + cell] = below(1'000'000);
  }
  for (size_t cell = 0; cell < 35; ++cell)
    samples_[meminfo].words[cell] = 4 * (100'000 + below(1'000'000));
  samples_[meminfo].words[0] = memory_kb;
  for (size_t cell = 0; cell < 81; ++cell)
    samples_[vmstat].words[cell] = 100'000 + below(10'000'000);
  for (const size_t cell : {0, 2}) samples_[rapl].words[cell] = below(1'000'000'000'000);
  job_.steps_left = 3;
}

double ModelledNode::noise() {
  const uint64_t bits = random_();
  const uint64_t sum =
      (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
  return (static_cast<double>(sum) - 2 * 65535.0) / 37'837;
}

void ModelledNode::next_job() {
  const bool was_idle = job_.id.empty();
  job_ = {.steps_left = static_cast<int>(3 + below(20))};
  if (was_idle) {
    job_ = {.id = std::to_string(100'000 * ++jobs_ + number_),
            .steps_left = static_cast<int>(180 + below(2000)),
            .busy = 0.4 + 0.08 * static_cast<double>(below(8)),
            .memory_kb = (20 + below(200)) << 20};
  }
  SetInfo set = *samples_[jobs].set;
  set.labels = share_labels(was_idle ? std::vector{job_.id} : std::vector<std::string>());
  declare(samples_[jobs], std::move(set));
}

uint64_t ModelledNode::advance_cpus() {
  uint64_t* const total = samples_[cpustat].words.data() + 3;
  std::fill_n(total, 10, 0);
  uint64_t all_busy = 0;
  for (uint64_t* times = total + 10; times < total + 10 * (cpus + 1); times += 10) {
    const uint64_t dice = random_();
    uint64_t busy = (dice >> 16) % 10 / 9;
    if (!job_.id.empty())
      busy = static_cast<uint64_t>(std::clamp(jiffies * job_.busy + 12 * noise(), 0.0, 999.0));
    const auto system = std::min(
        busy,
        static_cast<uint64_t>(-6 * std::log(static_cast<float>((dice >> 40) + 1) / (1 << 24))));
    const uint64_t soft = dice % 20 / 19;
    times[0] += busy - system;
    times[2] += system;
    times[3] += jiffies - busy - soft;
    times[6] += soft;
    all_busy += busy;
    for (size_t cell = 0; cell < 10; ++cell) total[cell] += times[cell];
  }
  samples_[cpustat].words[0] += 50'000 + below(40'000);
  samples_[cpustat].words[2] = 1 + all_busy / jiffies;
  return all_busy;
}

void ModelledNode::advance_job(uint64_t busy) {
  const uint64_t used_kb = job_.memory_kb - (job_.id.empty() ? 0 : 4 * below(2000));
  samples_[meminfo].words[1] = memory_kb - used_kb - (4 << 20) - 4 * below(2000);
  if (job_.id.empty()) return;
  static constexpr const char* users[] = {"user1", "user2", "user3", "user4"};
  uint64_t* const cells = samples_[jobs].words.data();
  cells[0] = 1;
  std::memcpy(cells + 1, users[(number_ + jobs_) % 4], sizeof "user1");
  std::memcpy(cells + 5, "0-127", sizeof "0-127");
  const uint64_t numbers[] = {cpus, job_.cpu_us += busy * 10'000, used_kb << 10,
                              (used_kb << 10) + (1 << 30), uint64_t{240} << 30};
  std::copy(std::begin(numbers), std::end(numbers), cells + 13);
}

void ModelledNode::wander(Sample& sample, size_t first, size_t gauges, size_t counters,
                          uint64_t unit) {
  for (size_t index = 0; index < gauges + counters; ++index) {
    const uint64_t dice = random_();
    // Each cell has its own chance to change, and its own scale.
    if (dice % 10 >= 2 + index % 9) continue;
    const uint64_t change =
        unit * ((dice >> 16) % (uint64_t{8} << (index * 7 % 12 + (dice >> 8) % 4)));
    uint64_t& value = sample.words[first + index];
    value =
        index < gauges && (dice >> 12) % 2 == 0 && value > change ? value - change : value + change;
  }
}

const std::vector<Sample>& ModelledNode::sample(Nanos tick) {
  if (job_.steps_left-- == 0) next_job();
  const uint64_t busy = advance_cpus();
  advance_job(busy);
  wander(samples_[meminfo], 2, 27, 0, 4);
  wander(samples_[vmstat], 0, 36, 40, 1);

  std::vector<uint64_t>& loads = samples_[loadavg].words;
  const double minutes[] = {1, 5, 15};
  for (size_t i = 0; i < 3; ++i) {
    load_[i] +=
        (static_cast<double>(busy) / jiffies + std::abs(noise()) - load_[i]) / (6 * minutes[i]);
    loads[i] = std::bit_cast<uint64_t>(std::round(100 * load_[i]) / 100);
  }
  loads[3] = 1 + busy / jiffies;
  loads[4] = 2000 + below(20);
  loads[5] += below(100);

  for (const size_t direction : {0, 1}) {
    const uint64_t packets = below(job_.id.empty() ? 50 : 20'000);
    samples_[netdev].words[direction] += packets * 900 + below(900);
    samples_[netdev].words[2 + direction] += packets;
    const double watts = 90 + 160 * static_cast<double>(busy) / jiffies / cpus + 2 * noise();
    samples_[rapl].words[2 * direction] += static_cast<uint64_t>(watts * 1e7);
  }

  for (Sample& sample : samples_) {
    ++sample.seq;
    sample.time = tick + Nanos(60'000 + below(340'000));
    sample.duration = Nanos(10'000 + below(30'000));
    sample.job_id = job_.id;
  }
  return samples_;
}

void model_site(int nodes, Nanos since, Nanos until, const std::function<void(const Sample&)>& take,
                const std::function<void(Nanos)>& after_each_hour) {
  std::vector<ModelledNode> site;
  site.reserve(nodes);
  for (int number = 0; number < nodes; ++number) site.emplace_back(number);
  for (Nanos tick = since; tick < until; tick += model_interval) {
    for (ModelledNode& node : site) {
      for (const Sample& sample : node.sample(tick)) take(sample);
    }
    if (after_each_hour && tick % 1h == 5min) after_each_hour(tick);
  }
}

}  // namespace tessera::test
