#include "samplers/monotonic/microstackshots.hpp"

#include "samplers/common/perf/pmu.hpp"

namespace tessera::samplers {
namespace {

enum class CpuRow : uint8_t { user, kernel, guest, other, lost, throttles, coverage };
enum class Commands : uint8_t { samples, unlisted };
enum class CommandRow : uint8_t { command, samples, user, kernel, share };

constexpr int64_t least_period = 10'000'000;

/// The leading fields of the records, for the sample_type below.
struct TaskId {
  uint32_t pid;
  uint32_t tid;
};
struct Fork {
  uint32_t pid;
  uint32_t parent_pid;
  uint32_t tid;
  uint32_t parent_tid;
  uint64_t time;
};
struct Lost {
  uint64_t event_id;
  uint64_t records;
};
/// These fields make up a whole sample record, and end every other record.
struct Stamp {
  TaskId task;
  uint64_t time;
};

perf::NodeTotals::Plan sampling_plan(uint64_t period) {
  perf_event_attr attr = perf::EventCode{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES}.attr();
  attr.sample_period = period;
  attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attr.sample_id_all = 1;
  attr.comm = 1;
  attr.task = 1;
  return {{attr}, {"cycles for microstackshots"}};
}

/// Room for an interval's samples at 5 GHz and for some hundred new processes, but no more than
/// the kernel lets an ordinary user lock for each CPU.
size_t ring_bytes_for(std::chrono::nanoseconds interval, uint64_t period) {
  const uint64_t samples = 5 * static_cast<uint64_t>(interval.count()) / period;
  const size_t sample_bytes = sizeof(perf_event_header) + sizeof(Stamp);
  return std::min<size_t>(samples * sample_bytes + (48 << 10), 512 << 10);
}

}  // namespace

std::vector<Option> Microstackshots::options() {
  return {{"microstackshots", OptionType::boolean,
           "Also sample what each CPU runs; takes one more counter", "false"},
          {.name = "period",
           .type = OptionType::integer,
           .help = "Cycles between microstackshots",
           .fallback = std::to_string(least_period),
           .minimum = least_period,
           .maximum = 1'000'000'000'000},
          {.name = "commands",
           .type = OptionType::integer,
           .help = "Rows in the table of the busiest commands",
           .fallback = "10",
           .minimum = 1,
           .maximum = 100}};
}

Schema Microstackshots::cpu_schema() {
  return {"monotonic_microstackshots",
          {constant("period", "cycles", "Cycles between samples")},
          "cpu",
          {counter("user", "samples", "Samples in user mode"),
           counter("kernel", "samples", "Samples in the kernel, the idle task included"),
           counter("guest", "samples", "Samples in a virtual machine"),
           counter("other", "samples", "Samples in the hypervisor or an unknown mode"),
           counter("lost", "records", "Samples and process records dropped by a full buffer"),
           counter("throttles", "events", "Times the kernel held sampling back"),
           gauge("coverage", "ratio", "Share of the last interval in which sampling had a counter",
                 Type::f64)}};
}

Schema Microstackshots::command_schema() {
  return {"monotonic_commands",
          {gauge("all_samples", "samples", "Samples on all CPUs in the last interval"),
           gauge("unlisted_samples", "samples", "Those of commands that have no row or no name")},
          "rank",
          {text("command", CommandTally::name_bytes, "The command's name", Kind::gauge),
           gauge("samples", "samples", "Its samples in the last interval"),
           gauge("user", "samples", "Those in user mode"),
           gauge("kernel", "samples", "Those in the kernel"),
           gauge("share", "ratio", "Its samples divided by all_samples", Type::f64)}};
}

Microstackshots::Microstackshots(Context context, const CpuListFile& online)
    : context_(context),
      period_(context.number("period")),
      ring_bytes_(ring_bytes_for(context.interval(), period_)),
      events_(context, online, sampling_plan(period_)),
      commands_(context),
      cpu_set_(context, "microstackshots"),
      command_set_(context, "commands") {
  for (const perf::CpuTotals& event : events_.cpus()) map_ring(event, cpus_[event.cpu()]);
  commands_.learn_running_processes();
}

void Microstackshots::sample() {
  events_.update();
  follow_events();
  const bool sampled = publish_cpus();
  publish_commands(sampled);
}

void Microstackshots::pause() {
  events_.pause();
  follow_events();
}

void Microstackshots::resume() {
  events_.resume();
  follow_events();
}

void Microstackshots::map_ring(const perf::CpuTotals& event, Cpu& cpu) {
  if (event.group().empty()) return;
  cpu.ring.emplace(event.group().leader(), ring_bytes_);
  cpu.opening = event.openings();
}

/// Empties each ring, and replaces those whose events were closed. Until its ring is unmapped, a
/// closed event keeps its counter.
void Microstackshots::follow_events() {
  bool was_blind = false;
  for (const perf::CpuTotals& event : events_.cpus()) {
    Cpu& cpu = cpus_[event.cpu()];
    drain(cpu);
    if (event.group().empty() || cpu.opening != event.openings()) cpu.ring.reset();
    if (cpu.ring || event.group().empty()) continue;
    was_blind = true;
    try {
      map_ring(event, cpu);
    } catch (const std::runtime_error& error) {
      if (!std::exchange(cpu.unmapped, true)) {
        context_.warn(cpu_label(event.cpu()) + ": " + error.what());
      }
    }
  }
  if (std::exchange(missed_records_, false) || was_blind) commands_.forget_names();
}

void Microstackshots::drain(Cpu& cpu) {
  if (cpu.ring && !cpu.ring->drain([&](perf::Record record) { take(record, cpu); })) {
    ++cpu.lost;
    missed_records_ = true;
  }
}

void Microstackshots::take(perf::Record record, Cpu& cpu) {
  if (record.type() == PERF_RECORD_SAMPLE) {
    const auto task = record.take<TaskId>();
    if (task) count_sample(record.misc() & PERF_RECORD_MISC_CPUMODE_MASK, task->pid, cpu);
  } else if (record.type() == PERF_RECORD_THROTTLE) {
    ++cpu.throttles;
  } else if (record.type() == PERF_RECORD_LOST) {
    cpu.lost += record.take<Lost>().value_or(Lost{}).records;
    missed_records_ = true;
  } else if (record.type() == PERF_RECORD_FORK) {
    // New threads are announced too, and threads may rename themselves.
    const auto fork = record.take<Fork>();
    if (fork && fork->pid == fork->tid)
      commands_.note_fork(fork->pid, fork->parent_pid, fork->time);
  } else if (record.type() == PERF_RECORD_COMM) {
    const auto task = record.take<TaskId>();
    if (!task || task->pid != task->tid || record.rest().size() < sizeof(Stamp)) return;
    const std::string_view name(reinterpret_cast<const char*>(record.rest().data()),
                                record.rest().size() - sizeof(Stamp));
    record.skip(name.size());
    commands_.note_name(task->pid, name, record.take<Stamp>()->time);
  }
}

void Microstackshots::count_sample(uint16_t mode, uint32_t pid, Cpu& cpu) {
  CommandTally::Counts sample{.all = 1};
  if (mode == PERF_RECORD_MISC_USER) {
    ++cpu.user;
    sample.user = 1;
  } else if (mode == PERF_RECORD_MISC_KERNEL) {
    ++cpu.kernel;
    sample.kernel = 1;
  } else if (mode == PERF_RECORD_MISC_GUEST_USER || mode == PERF_RECORD_MISC_GUEST_KERNEL) {
    ++cpu.guest;
  } else {
    ++cpu.other;
  }
  commands_.count(pid, sample);
}

bool Microstackshots::publish_cpus() {
  if (cpu_set_.labels().size() != cpus_.size()) cpu_set_.declare(cpu_schema(), events_.labels());
  cpu_set_.put(0, period_);
  size_t index = 0;
  bool sampled = false;
  for (const perf::CpuTotals& event : events_.cpus()) {
    Cpu& cpu = cpus_[event.cpu()];
    const Values row = cpu_set_.row(index++);
    // Without a ring, the event runs and its samples vanish.
    const double coverage = cpu.unmapped ? 0 : event.coverage();
    if (cpu.ring) cpu.unmapped = false;
    row.put(CpuRow::coverage, coverage);
    row.put(CpuRow::lost, cpu.lost);
    row.put(CpuRow::throttles, cpu.throttles);
    if (coverage == 0) continue;
    sampled = true;
    row.put(CpuRow::user, cpu.user);
    row.put(CpuRow::kernel, cpu.kernel);
    row.put(CpuRow::guest, cpu.guest);
    row.put(CpuRow::other, cpu.other);
  }
  return sampled;
}

void Microstackshots::publish_commands(bool sampled) {
  // Rows are labelled by rank, so that the layout stays the same as commands come and go.
  if (!command_set_.declared()) {
    std::vector<std::string> ranks(context_.number("commands"));
    for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = std::to_string(i + 1);
    command_set_.declare(command_schema(), std::move(ranks));
  }
  const auto ranked = commands_.rank();
  const uint64_t all = commands_.all_samples();
  uint64_t unlisted = all;
  for (size_t i = 0; i < std::min(ranked.size(), command_set_.labels().size()); ++i) {
    const CommandTally::Counts& samples = ranked[i].samples;
    const Values row = command_set_.row(i);
    row.put(CommandRow::command, std::string_view(ranked[i].name.data()));
    row.put(CommandRow::samples, samples.all);
    row.put(CommandRow::user, samples.user);
    row.put(CommandRow::kernel, samples.kernel);
    row.put(CommandRow::share, static_cast<double>(samples.all) / static_cast<double>(all));
    unlisted -= samples.all;
  }
  if (sampled || all > 0) {
    command_set_.put(Commands::samples, all);
    command_set_.put(Commands::unlisted, unlisted);
  }
  commands_.clear();
}

}  // namespace tessera::samplers
