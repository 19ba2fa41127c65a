// From samples to spans, jobs and findings.
#include <random>

#include "analysis/jobs/findings.hpp"
#include "analysis/jobs/tally.hpp"
#include "core/base/text.hpp"
#include "core/config/host_names.hpp"
#include "tests/analysis/job_site.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

using analysis::Job;
using analysis::JobSpan;
using analysis::Number;
using analysis::Total;

std::vector<Job> run_jobs(const std::vector<PlannedJob>& plan,
                          JobFormat format = JobFormat::current) {
  return jobs_of(spans_of(samples_of(plan, format)));
}

Job only(const std::vector<Job>& jobs) {
  REQUIRE(jobs.size() == 1);
  return jobs[0];
}

std::string rounded(Number value) {
  return value ? fmt::format("{:.2f}", *value) : "-";
}

std::string findings_of(const Job& job) {
  Words names;
  for (const analysis::Finding& finding : job.findings) names.push_back(finding.name);
  return join(names, " ");
}

std::string advice_of(const Job& job) {
  std::string text;
  for (const analysis::Finding& finding : job.findings) text += finding.text + "\n";
  return text;
}

std::string describe(const std::vector<Job>& jobs) {
  std::string text;
  for (const Job& job : jobs) {
    text += fmt::format("{} {} {} {} on {}:", job.id, job.owner(), job.start.count(),
                        job.end.count(), job.nodes.size());
    for (const Number value :
         {job.cpu_efficiency, job.gpu_efficiency, job.memory_peak, Number(job.coverage)})
      text += " " + rounded(value);
    for (const Number value : job.totals) text += " " + rounded(value);
    text += " " + advice_of(job) + "\n";
  }
  return text;
}

TEST_CASE("a job's efficiency is exact wherever it begins and ends between samples") {
  std::mt19937_64 random(16);  // NOLINT(cert-msc32-c,cert-msc51-cpp): it must repeat
  for (int round = 0; round < 12; ++round) {
    const double busy = static_cast<double>(1 + random() % 100) / 100;
    const Nanos length = round < 4 ? 1s : std::chrono::milliseconds(1000 + random() % 90'000);
    const PlannedJob plan{
        "1", std::chrono::milliseconds(random() % 30'000), length, {{"n1", busy}}, 2, 3};
    const Job job = only(run_jobs({plan}));
    CHECK(job.start == job_epoch + plan.start);
    CHECK(job.elapsed() == plan.length);
    CHECK(rounded(job.cpu_efficiency) == rounded(100 * busy));
    CHECK(rounded(job.totals[Total::cpu_time]) == rounded(3 * busy * to_seconds(length)));
    CHECK(job.coverage == 100);
    CHECK_FALSE(job.is_running);
  }
}

TEST_CASE("a job owns a node's values only if it holds all of its CPUs") {
  for (const JobFormat format : {JobFormat::current, JobFormat::released}) {
    const std::vector<Job> jobs =
        run_jobs({{"1", 10s, 400s, {{"whole", 0.5}}},
                  {"2", 10s, 400s, {{"lone", 1}}, 0, 1, 1 << 20, 2 << 20}},
                 format);
    REQUIRE(jobs.size() == 2);
    CHECK(rounded(jobs[0].totals[Total::energy]) == rounded(400 * (100 + 20 * 4)));
    CHECK_FALSE(jobs[0].is_energy_estimated);
    CHECK(rounded(jobs[0].totals[Total::fabric]) == rounded(1600e6));

    CHECK(rounded(jobs[1].cpu_efficiency) == "100.00");
    CHECK(jobs[1].memory_peak == 1 << 20);
    CHECK_FALSE(jobs[1].totals[Total::fabric]);
    CHECK(rounded(jobs[1].totals[Total::energy]) ==
          (format == JobFormat::current ? "8000.00" : "-"));
    CHECK(jobs[1].is_energy_estimated == (format == JobFormat::current));
  }
}

TEST_CASE("a job that is known only by its id gets its nodes' figures") {
  const Job job =
      only(run_jobs({{"77", 20s, 400s, {{"n1", 0.9}, {"n2", 0.8}}}}, JobFormat::id_only));
  CHECK(job.start == job_epoch + 20s);
  CHECK(job.elapsed() == 400s);
  CHECK(job.cpu_count == 16);
  CHECK(rounded(job.cpu_efficiency) == "85.00");
  CHECK(job.memory_peak == 2 * 10 * gib);
  CHECK(rounded(job.totals[Total::energy]) == rounded(400 * (200 + 20 * 8 * 1.7)));
  CHECK(job.coverage == 100);
  // Nobody asked for the nodes' memory.
  CHECK(findings_of(job).empty());
}

TEST_CASE("on a whole node, the energy of MI300As takes the place of RAPL's") {
  const Schema amdgpu{"amdgpu",
                      {},
                      "gpu",
                      {gauge("gpu_utilization", "percent", ""),
                       counter("energy", "microjoules", ""), gauge("includes_cpu", "", "")}};
  for (const JobFormat format : {JobFormat::current, JobFormat::released, JobFormat::id_only}) {
    CAPTURE(static_cast<int>(format));
    std::vector<Sample> samples = samples_of({{"1", 10s, 400s, {{"n1", 0.5}}}}, format);
    for (int64_t step = 1; step <= 41; ++step) {
      const std::string energy = std::to_string(step * 10 * 450'000'000);
      SampleSpec spec{amdgpu, {"80", energy, "1", "80", energy, "1"}, {"a", "b"}};
      spec.seq = step;
      spec.time = job_epoch + step * job_interval;
      spec.producer = "n1";
      spec.job_id = "1";
      samples.push_back(sample_of(spec));
    }
    std::ranges::stable_sort(samples, {}, &Sample::time);
    const Job job = only(jobs_of(spans_of(samples)));
    CHECK(rounded(job.totals[Total::energy]) == rounded(400 * 2 * 450));
    CHECK_FALSE(job.is_energy_estimated);
  }
}

/// Adds a set with one row, at each interval of the period. `values` gets the seconds since its
/// start.
void add_set(std::vector<Sample>& samples, SampleSpec spec, analysis::Period period,
             const std::function<Words(int64_t)>& values) {
  for (Nanos time = period.since; time <= period.until; time += job_interval) {
    spec.values = values((time - period.since) / 1s);
    spec.seq = time / job_interval + 1;
    spec.time = job_epoch + time;
    Sample& sample = samples.emplace_back(sample_of(spec));
    SetInfo set = *sample.set;
    set.interval = job_interval;
    sample.set = make_set(std::move(set));
  }
  std::ranges::stable_sort(samples, {}, &Sample::time);
}

Schema two_counters(const char* name, const char* one, const char* other) {
  return {name, {}, "row", {counter(one, "bytes", ""), counter(other, "bytes", "")}};
}

std::function<Words(int64_t)> reading(int64_t bytes_a_second) {
  return [=](int64_t seconds) { return Words{std::to_string(seconds * bytes_a_second), "0"}; };
}

TEST_CASE("a whole node's traffic is that of all its file systems, and of all its fabrics") {
  std::vector<Sample> samples = samples_of({{"1", 10s, 400s, {{"n1", 0.5}}}});
  const auto add = [&](const Schema& schema, const char* row, int64_t rate) {
    add_set(samples, {.schema = schema, .labels = {row}, .job_id = "1"}, {10s, 410s},
            reading(rate));
  };
  add(two_counters("nfs", "server_read_bytes", "server_write_bytes"), "/home", 7);
  add(two_counters("lustre", "read_bytes", "write_bytes"), "/scratch", 1000);
  add(two_counters("slingshot", "rx_bytes", "tx_bytes"), "cxi0", 1000);
  const Job job = only(jobs_of(spans_of(samples)));
  CHECK(rounded(job.totals[Total::filesystem]) == rounded(400 * 1007));
  CHECK(rounded(job.totals[Total::fabric]) == rounded(1600e6 + 400 * 1000));
}

/// A job on half of a node, from 10 s to 1,010 s. Its GPU is half busy at 300 W while it is
/// measured.
struct GpuJob {
  GpuJob() {
    std::erase_if(samples, [](const Sample& one) { return one.set->name == "job_gpus"; });
  }

  GpuJob& rows(analysis::Period period, bool has_time = true, bool has_energy = true) {
    const Schema schema{
        "job_gpus",
        {},
        "gpu",
        {gauge("start_time", "", ""), counter("busy_time", "", ""), counter("energy", "", "")}};
    add_set(samples, {.schema = schema, .labels = {"1/0000:01:00.0"}}, period,
            [&](int64_t seconds) {
              return Words{std::to_string((job_epoch + period.since) / 1us),
                           has_time ? std::to_string(seconds * 500'000) : "-",
                           has_time && has_energy ? std::to_string(seconds * 300'000'000) : "-"};
            });
    return *this;
  }
  GpuJob& sampler_starts_at(Nanos time) {
    for (Sample& sample : samples)
      sample.seq -= sample.set->name == "job_gpus" ? time / job_interval : 0;
    return *this;
  }
  /// Its GPU efficiency and its energy.
  std::string result() const {
    const Job job = only(jobs_of(spans_of(samples)));
    CHECK(job.gpu_count == 1);
    return rounded(job.gpu_efficiency) + " " + rounded(job.totals[Total::energy]);
  }

  std::vector<Sample> samples = samples_of({{"1", 10s, 1000s, {{"n1", 1}}, 0, 4}});
};

TEST_CASE("a GPU that was measured for a part of its hold is not judged by that part") {
  CHECK(GpuJob().rows({10s, 1010s}).result() == "50.00 380000.00");
  CHECK(GpuJob().rows({60s, 1010s}).result() == "50.00 365000.00");
  CHECK(GpuJob().rows({10s, 1010s}, true, false).result() == "50.00 -");
  CHECK(GpuJob().rows({10s, 110s}).rows({120s, 1010s}, false).result() == "- -");
  CHECK(GpuJob().rows({10s, 890s}, false).rows({900s, 1010s}).result() == "- -");
  CHECK(GpuJob().rows({900s, 1010s}).sampler_starts_at(900s).result() == "- -");
  // The sampler ran, and so the job had not opened it yet.
  CHECK(GpuJob().rows({900s, 1010s}).result() == "5.50 -");
}

TEST_CASE(
    "a GPU keeps its figures over a pause between steps, and in a job that ends between samples") {
  const auto span = [](const char* source, int64_t seq, Nanos start, analysis::Period seen,
                       Nanos interval) {
    return JobSpan{.job_id = "1",
                   .node = "n1",
                   .track = static_cast<int64_t>(stable_hash(source)),
                   .first_seq = seq,
                   .source = source,
                   .first = job_epoch + seen.since,
                   .last = job_epoch + seen.until,
                   .last_seq = seq + (seen.until - seen.since) / interval,
                   .interval = interval,
                   .start = job_epoch + start,
                   .has_ended = true};
  };
  std::vector<JobSpan> spans;
  const auto add_step = [&](analysis::Period step, Nanos end_is_seen) {
    const int64_t seq = step.since / 1s + 1;
    JobSpan cgroup = span("cgroup", seq, 0s, {step.since, end_is_seen}, 10s);
    cgroup.end = job_epoch + step.until;
    cgroup.peaks[analysis::Peak::cpu_count] = 1;
    cgroup.last_totals[Total::cpu_time] = cgroup.last_totals[Total::energy] = 7;
    cgroup.first_totals = cgroup.last_totals;
    JobSpan gpu = span("gpu", seq, step.since, step, 1s);
    gpu.last_totals[Total::gpu_time] = to_seconds(step.until - step.since) / 2;
    gpu.last_totals[Total::energy] = 100;
    spans.insert(spans.end(), {cgroup, gpu});
  };
  double energy = 107;
  SECTION("a short job") {
    add_step({0s, 41s}, 50s);
  }
  SECTION("two steps") {
    add_step({0s, 600s}, 600s);
    add_step({900s, 1500s}, 1500s);
    energy = 207;
  }
  const std::vector<Job> jobs = jobs_of(spans);
  REQUIRE(jobs.size() == 1);
  CHECK(rounded(jobs[0].gpu_efficiency) == "50.00");
  CHECK(jobs[0].totals[Total::energy] == energy);
}

TEST_CASE("a whole node's energy has that of MI250s, whose second dies give none") {
  const Schema amdgpu{
      "amdgpu",
      {},
      "gpu",
      {gauge("gpu_utilization", "percent", ""), counter("energy", "microjoules", "")}};
  const Schema held{"job_gpus", {}, "gpu", {counter("busy_time", "", "")}};
  for (const JobFormat format : {JobFormat::current, JobFormat::id_only}) {
    std::vector<Sample> samples = samples_of({{"1", 10s, 400s, {{"n1", 0.5}}}}, format);
    std::erase_if(samples, [](const Sample& one) { return one.set->name == "job_gpus"; });
    add_set(samples, {.schema = amdgpu, .labels = {"a", "b"}, .job_id = "1"}, {10s, 410s},
            [](int64_t seconds) {
              return Words{"80", std::to_string(seconds * 500'000'000), "80", "-"};
            });
    if (format == JobFormat::current) {
      add_set(samples, {.schema = held, .labels = {"1/a"}}, {10s, 410s},
              [](int64_t seconds) { return Words{std::to_string(seconds * 800'000)}; });
    }
    CHECK(rounded(only(jobs_of(spans_of(samples))).totals[Total::energy]) ==
          rounded(400 * (100 + 20 * 4 + 500)));
  }
}

TEST_CASE("a run gets no traffic that a file server counted for another") {
  const auto traffic_with = [](const std::vector<analysis::Period>& rows) {
    PlannedJob again{"5", 2000s, 100s, {{"n2", 1}}, 0, 4};
    again.restarts = 1;
    std::vector<Sample> samples = samples_of({{"5", 10s, 100s, {{"n1", 1}}, 0, 4}, again});
    for (const analysis::Period row : rows) {
      add_set(samples,
              {.schema = two_counters("job_io", "read_bytes", "write_bytes"),
               .labels = {"5"},
               .producer = "oss"},
              row, reading(1));
    }
    Words found;
    for (const Job& job : jobs_of(spans_of(samples)))
      found.push_back(rounded(job.totals[Total::filesystem]));
    return join(found, " ");
  };
  CHECK(traffic_with({{20s, 120s}, {2010s, 2060s}}) == "100.00 50.00");
  CHECK(traffic_with({{20s, 2100s}}) == "- -");
  CHECK(traffic_with({{20s, 120s}, {9000s, 9500s}}) == "100.00 -");
}

TEST_CASE("a requeued or reused id is another job") {
  PlannedJob again{"5", 300s, 100s, {{"n1", 0.25}}};
  SECTION("on the same node") {}
  SECTION("on another node") {
    again.busy = {{"n2", 0.25}};
    again.restarts = 1;
  }
  SECTION("by another user") {
    again.busy = {{"n2", 0.25}};
    again.uid = 1002;
  }
  for (const JobFormat format : {JobFormat::current, JobFormat::released, JobFormat::id_only}) {
    CAPTURE(static_cast<int>(format));
    const std::vector<Job> jobs = run_jobs({{"5", 10s, 100s, {{"n1", 1}}}, again}, format);
    REQUIRE(jobs.size() == 2);
    CHECK(rounded(jobs[0].cpu_efficiency) == "100.00");
    CHECK(rounded(jobs[1].cpu_efficiency) == "25.00");
    CHECK(jobs[1].start == job_epoch + 300s);
  }
}

TEST_CASE("a job's totals hold over a restart of the node's daemon, and over lost samples") {
  for (const JobFormat format : {JobFormat::current, JobFormat::released}) {
    std::vector<Sample> samples = samples_of({{"1", 10s, 1000s, {{"n1", 0.1}}}}, format);
    std::erase_if(samples,
                  [](const Sample& sample) { return sample.seq > 30 && sample.seq <= 60; });
    for (Sample& sample : samples) {
      SetInfo set = *sample.set;
      set.epoch += sample.seq > 80 ? 1 : 0;
      sample.set = make_set(std::move(set));
    }
    const Job job = only(jobs_of(spans_of(samples)));
    CHECK(rounded(job.totals[Total::cpu_time]) == "800.00");
    CHECK(rounded(job.cpu_efficiency) == "10.00");
    CHECK(rounded(job.coverage) == "70.00");
    CHECK(job.has_thin_coverage);
    CHECK(findings_of(job).empty());
  }
}

TEST_CASE("a job's summary is the same however its samples are divided, repeated and ordered") {
  for (const JobFormat format : {JobFormat::current, JobFormat::released, JobFormat::id_only}) {
    const std::vector<Sample> samples = samples_of({{.id = "1",
                                                     .start = 13s,
                                                     .length = 333s,
                                                     .busy = {{"n1", 0.9}, {"n2", 0.3}},
                                                     .gpus = {0.5}},
                                                    {.id = "2",
                                                     .start = 371s,
                                                     .length = 101s,
                                                     .busy = {{"n1", 0.7}},
                                                     .cpus = 2,
                                                     .is_killed = true},
                                                    {"3", 402s, 1s, {{"n1", 1}}, 4, 1}},
                                                   format);
    const std::string truth = describe(jobs_of(spans_of(samples)));
    for (uint64_t seed = 1; seed <= 20; ++seed) {
      // Each piece goes to an indexer of its own, as after a crash or a failover.
      std::mt19937_64 random(seed);
      std::vector<JobSpan> spans;
      for (size_t first = 0; first < samples.size();) {
        const size_t end = std::min(first + 1 + random() % 150, samples.size());
        const size_t repeated = random() % 2 == 0 ? random() % (first + 1) : 0;
        for (const JobSpan& span :
             spans_of({samples.begin() + static_cast<ptrdiff_t>(first - repeated),
                       samples.begin() + static_cast<ptrdiff_t>(end)}))
          spans.push_back(span);
        first = end;
      }
      std::shuffle(spans.begin(), spans.end(), random);
      CAPTURE(seed, static_cast<int>(format));
      REQUIRE(describe(jobs_of(spans)) == truth);
    }
  }
}

TEST_CASE("each finding is given past its threshold, and not just short of it") {
  const auto judged = [](const std::function<void(PlannedJob&)>& change) {
    PlannedJob plan{"1", 10s, 310s, {{"n1", 0.95}}};
    change(plan);
    return only(run_jobs({plan}));
  };
  const auto with_cpus = [&](const std::map<std::string, double>& busy) {
    return findings_of(judged([&](PlannedJob& job) { job.busy = busy; }));
  };
  CHECK(with_cpus({{"n1", 0.81}}).empty());
  CHECK(with_cpus({{"n1", 0.79}}) == "low_cpu");
  CHECK(with_cpus({{"n1", 0.99 / 8}}) == "serial low_cpu");
  CHECK(with_cpus({{"n1", 1.1 / 8}}) == "low_cpu");
  CHECK(with_cpus({{"n1", 1}, {"n2", 1}, {"n3", 0.85}}).empty());
  CHECK(with_cpus({{"n1", 1}, {"n2", 1}, {"n3", 0.75}}) == "imbalance");
  CHECK(with_cpus({{"n1", 1}, {"n2", 0}}) == "idle_node low_cpu imbalance");

  const auto with_memory = [&](double used, double limit) {
    return judged([&](PlannedJob& job) {
      job.memory = used * gib;
      job.limit = limit * gib;
    });
  };
  CHECK(findings_of(with_memory(7.1, 10)).empty());
  CHECK(findings_of(with_memory(6.9, 10)) == "excess_memory");
  CHECK(findings_of(with_memory(0.1, 1)).empty());
  CHECK_THAT(advice_of(with_memory(3, 120)), has_text("ask for 4G, not 120G"));
  CHECK_THAT(advice_of(with_memory(0.9, 2)), has_text("ask for 1200M, not 2G"));

  const auto with_gpus = [&](const std::vector<double>& gpus) {
    return judged([&](PlannedJob& job) {
      job.gpus = gpus;
      job.busy = {{"n1", 0.1}};
    });
  };
  CHECK(findings_of(with_gpus({0.26, 0.26})).empty());
  CHECK(findings_of(with_gpus({0.24, 0.24})) == "low_gpu");
  const Job half_idle = with_gpus({0.9, 0});
  CHECK(findings_of(half_idle) == "idle_gpu");
  CHECK(rounded(half_idle.gpu_efficiency) == "45.00");
  CHECK_THAT(advice_of(half_idle), has_text("n1/gpu1"));

  const Job killed = judged([](PlannedJob& job) {
    job = {.id = "1", .start = 1s, .length = 2s, .busy = {{"n1", 0.1}}, .is_killed = true};
  });
  CHECK(findings_of(killed) == "out_of_memory");
  CHECK(killed.memory_efficiency == 100);

  const Job stalled = judged([](PlannedJob& job) {
    job.busy = {{"n1", 1}, {"n2", 0.6}, {"n3", 1}};
    job.io_stall = {{"n2", 0.4}};
  });
  CHECK_THAT(advice_of(stalled),
             has_text("n2 lags") && has_text("stalled on I/O (40% against 0%)"));
}

TEST_CASE("advice gives no total of nodes or GPUs while some of a job's nodes are not seen") {
  Job job = only(run_jobs(
      {{.id = "1", .start = 10s, .length = 310s, .busy = {{"n1", 0.9}, {"n2", 0}}, .gpus = {0}}}));
  CHECK_THAT(advice_of(job), has_text("2 of 2 GPUs did no work: n1/gpu0, n2/gpu0. Ask for none,") &&
                                 has_text("1 of 2 nodes did no work: n2. Ask for 1,"));
  // Such a job has no totals.
  job.node_count = 3;
  job.gpu_count = 0;
  analysis::judge(job, {});
  CHECK_THAT(
      advice_of(job),
      has_text("2 of 2 GPUs that were seen did no work: n1/gpu0, n2/gpu0. Ask for 2 fewer,") &&
          has_text("1 of 2 nodes that were seen did no work: n2. Ask for 1 fewer,"));
}

TEST_CASE("a total counts only the part of a job that lies in the period") {
  analysis::Tally tally;
  tally.add(only(run_jobs({{"1", 0s, 1800s, {{"n1", 0.25}}}})), {job_epoch + 900s});
  CHECK(rounded(tally.cpu_hours) == "2.00");
  CHECK(rounded(tally.wasted_cpu_hours) == "1.50");
  CHECK(rounded(tally.wasted_memory_hours) == "0.25");
  CHECK_FALSE(tally.gpu_hours);
}

TEST_CASE("names make a host list that holds just those names") {
  const Words names = {"n9",    "n10",     "n011",    "n012", "n0",
                       "login", "r1n2-ib", "r1n3-ib", "n099", "n100"};
  CHECK(compress_hosts(names) == "login,n[0,9-10,011-012,099-100],r1n[2-3]-ib");
  Words expanded = HostList(compress_hosts(names)).expand(100);
  CHECK(std::is_permutation(expanded.begin(), expanded.end(), names.begin(), names.end()));
  CHECK_FALSE(host_list_of({"a,b"}));
}

}  // namespace
}  // namespace tessera::test
