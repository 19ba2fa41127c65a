#include "tests/sim/perf/machine.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace tessera::test::perf_sim {
namespace {

Machine* the_machine = nullptr;

bool takes_counter(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE ||
         attr.type == PERF_TYPE_RAW;
}

double per_nanosecond(const Event& event, const Cpu& cpu) {
  if (!takes_counter(event.attr)) return 1;
  if (event.attr.sample_period != 0 && cpu.throttled) return 0;
  const bool instructions = event.attr.type == PERF_TYPE_HARDWARE &&
                            static_cast<uint32_t>(event.attr.config) == PERF_COUNT_HW_INSTRUCTIONS;
  return instructions ? cpu.ghz * cpu.ipc : cpu.ghz;
}

/// Two 32-bit fields in a word.
uint64_t pair(uint32_t first, uint32_t second) {
  return first | uint64_t{second} << 32;
}

/// Appends the fields that a sample begins with, and that sample_id_all adds to other records.
void add_identity(std::vector<uint64_t>& words, const Event& event, uint64_t task, uint64_t time) {
  if ((event.attr.sample_type & PERF_SAMPLE_TID) != 0) words.push_back(task);
  if ((event.attr.sample_type & PERF_SAMPLE_TIME) != 0) words.push_back(time);
}

bool write_record(perf_event_mmap_page& ring, uint32_t type, uint16_t misc,
                  std::vector<uint64_t> words) {
  const perf_event_header header{type, misc, static_cast<uint16_t>(8 * (words.size() + 1))};
  if (ring.data_head - ring.data_tail + header.size >= ring.data_size) return false;
  words.insert(words.begin(), std::bit_cast<uint64_t>(header));
  char* data = reinterpret_cast<char*>(&ring) + ring.data_offset;
  for (const uint64_t word : words) {
    std::memcpy(data + ring.data_head % ring.data_size, &word, sizeof word);
    ring.data_head += sizeof word;
  }
  return true;
}

}  // namespace

Machine::Machine(std::string root, int cpu_count) : cpus(cpu_count), root_(std::move(root)) {
  write_online_list();
  the_machine = this;
}

Machine::~Machine() {
  the_machine = nullptr;
}

Machine* Machine::current() {
  return the_machine;
}

void Machine::run(std::chrono::nanoseconds time) {
  now_ += time.count();
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) schedule(static_cast<int>(cpu));
  for (Event& event : events) {
    const Event& scheduled = event.attached ? *event.leader : event;
    if (!event.enabled || !scheduled.enabled || scheduled.in_error) continue;
    const double running = event.attached ? scheduled.share * static_cast<double>(time.count()) : 0;
    event.time_enabled += time.count();
    event.time_running += std::llround(running);
    event.count += std::llround(running * per_nanosecond(event, cpus[event.cpu]));
  }
}

void Machine::take_offline(int cpu) {
  cpus.at(cpu).online = false;
  for (Event& event : events) {
    if (event.cpu == cpu) event.attached = event.enabled = false;
  }
  write_online_list();
}

void Machine::bring_online(int cpu) {
  cpus.at(cpu).online = true;
  write_online_list();
}

void Machine::suspend_to_ram(std::chrono::nanoseconds time) {
  for (int cpu = 1; cpu < static_cast<int>(cpus.size()); ++cpu) {
    if (!cpus[cpu].online) continue;
    take_offline(cpu);
    bring_online(cpu);
  }
  suspend_to_idle(time);
}

void Machine::suspend_to_idle(std::chrono::nanoseconds time) {
  slept_ += time.count();
}

void Machine::overflow(int cpu, uint16_t mode, uint32_t pid, int times) {
  if (cpus.at(cpu).throttled) return;
  for (int i = 0; i < times; ++i) emit(cpu, PERF_RECORD_SAMPLE, mode, pair(pid, pid + i % 2), {});
}

void Machine::fork(int cpu, uint32_t pid, uint32_t tid, uint32_t parent) {
  emit(cpu, PERF_RECORD_FORK, 0, pair(parent, parent),
       {pair(pid, parent), pair(tid, parent), record_time_ + 1});
}

void Machine::rename(int cpu, uint32_t pid, uint32_t tid, const std::string& name) {
  Words body(2 + name.size() / 8);
  body[0] = pair(pid, tid);
  name.copy(reinterpret_cast<char*>(&body[1]), name.size());
  emit(cpu, PERF_RECORD_COMM, 0, body[0], body);
}

void Machine::throttle(int cpu, bool on) {
  cpus.at(cpu).throttled = on;
  emit(cpu, on ? PERF_RECORD_THROTTLE : PERF_RECORD_UNTHROTTLE, 0, 0, {record_time_ + 1, 1, 1});
}

void Machine::emit(int cpu, uint32_t type, uint16_t misc, uint64_t task, const Words& body) {
  const uint64_t time = ++record_time_;
  for (Event& event : events) {
    if (event.cpu != cpu || event.ring == nullptr || !event.attached || !event.enabled) continue;
    if (type == PERF_RECORD_COMM && !event.attr.comm) continue;
    if (type == PERF_RECORD_FORK && !event.attr.task && !event.attr.comm) continue;
    const auto write = [&](uint32_t its_type, uint16_t its_misc, Words words) {
      if (its_type == PERF_RECORD_SAMPLE || event.attr.sample_id_all) {
        add_identity(words, event, task, time);
      }
      return write_record(*event.ring, its_type, its_misc, std::move(words));
    };
    // The kernel reports a loss only when it next has room and something to write.
    if (event.lost > 0 && write(PERF_RECORD_LOST, 0, {1, event.lost})) event.lost = 0;
    if (event.lost > 0 || !write(type, misc, body)) ++event.lost;
  }
}

Event* Machine::find(int fd) {
  const auto found = std::find_if(events.begin(), events.end(),
                                  [fd](const Event& event) { return event.fd == fd; });
  return fd >= 0 && found != events.end() ? &*found : nullptr;
}

int Machine::open(const perf_event_attr& attr, pid_t pid, int cpu, int group_fd,
                  unsigned long flags) {
  if (pid != -1 || cpu < 0 || cpu >= static_cast<int>(cpus.size())) return -EINVAL;
  if (attr.size != sizeof attr || flags != PERF_FLAG_FD_CLOEXEC) return -EINVAL;
  if (cpus[cpu].open_error != 0) return -cpus[cpu].open_error;
  if (!cpus[cpu].online) return -ENODEV;
  if (attr.sample_period != 0 && sampling_error != 0) return -sampling_error;
  const bool generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
  if (generic && attr.config >> 32 != cpus[cpu].core_type) return -ENOENT;

  Event* leader = find(group_fd);
  if (group_fd != -1) {
    if (leader == nullptr) return -EBADF;
    if (leader->leader != leader || leader->cpu != cpu || attr.pinned) return -EINVAL;
    if (takes_counter(attr) && counters_of(*leader) >= cpus[cpu].counters) return -EINVAL;
  }
  const int fd = memfd_create("perf_event", MFD_CLOEXEC);
  if (fd < 0) return -errno;
  Event& event = events.emplace_back(Event{fd, cpu, attr, leader});
  if (leader == nullptr) event.leader = &event;
  event.enabled = !attr.disabled;
  schedule(cpu);
  return fd;
}

ssize_t Machine::read(const Event& event, void* buffer, size_t size) {
  ++reads;
  if (cpus[event.cpu].read_error != 0) return -cpus[event.cpu].read_error;
  if (event.in_error) return 0;
  const uint64_t format = event.attr.read_format;
  const bool as_group = (format & PERF_FORMAT_GROUP) != 0;
  // Even a member that was split off still points to its leader.
  const Event& first = as_group ? *event.leader : event;

  uint64_t words[300] = {as_group ? 0 : event.count};
  size_t count = 1;
  if ((format & PERF_FORMAT_TOTAL_TIME_ENABLED) != 0) words[count++] = first.time_enabled;
  if ((format & PERF_FORMAT_TOTAL_TIME_RUNNING) != 0) words[count++] = first.time_running;
  for (const Event& member : events) {
    if (!as_group || member.leader != &first || (&member != &first && !member.attached)) continue;
    ++words[0];
    words[count++] = member.count;
  }
  if (size < 8 * count) return -ENOSPC;
  std::memcpy(buffer, words, 8 * count);
  return static_cast<ssize_t>(8 * count);
}

/// Enabling an event whose CPU went offline succeeds: its time enabled advances, and nothing else.
int Machine::control(Event& event, unsigned long request) {
  if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE) return -ENOTTY;
  event.enabled = request == PERF_EVENT_IOC_ENABLE;
  if (event.enabled) event.in_error = false;
  schedule(event.cpu);
  return 0;
}

int Machine::check_mapping(const Event& event, size_t size) const {
  if (mmap_error != 0) return -mmap_error;
  const bool fits = size % page_size == 0 && std::has_single_bit(size / page_size - 1);
  return fits && event.ring == nullptr ? 0 : -EINVAL;
}

void Machine::map(Event& event, void* address, size_t size) const {
  event.ring = static_cast<perf_event_mmap_page*>(address);
  event.ring->data_offset = page_size;
  event.ring->data_size = size - page_size;
}

void Machine::unmap(const void* address) {
  for (Event& event : events) {
    if (event.ring == address) event.ring = nullptr;
  }
  reap();
}

void Machine::close(Event& event) {
  event.fd = -1;
  reap();
}

void Machine::reap() {
  const auto is_free = [](const Event& event) { return event.fd < 0 && event.ring == nullptr; };
  for (Event& event : events) {
    if (is_free(*event.leader)) event.leader = &event;
  }
  events.remove_if(is_free);
}

int Machine::counters_of(const Event& leader) const {
  return static_cast<int>(std::count_if(events.begin(), events.end(), [&](const Event& event) {
    return event.leader == &leader && takes_counter(event.attr);
  }));
}

/// Pinned groups get counters first. Flexible ones share the rest with the job.
void Machine::schedule(int cpu) {
  const auto competes = [cpu](const Event& event) {
    return event.cpu == cpu && event.leader == &event && event.attached && event.enabled &&
           !event.in_error;
  };
  int room = cpus[cpu].counters - cpus[cpu].pinned_by_others;
  int wanted = cpus[cpu].wanted_by_job;
  for (Event& event : events) {
    if (!competes(event)) continue;
    const int needed = counters_of(event);
    if (!event.attr.pinned) {
      wanted += needed;
    } else if (needed <= room) {
      room -= needed;
    } else {
      event.in_error = true;
    }
  }
  const double share = wanted <= room ? 1 : static_cast<double>(room) / wanted;
  cpus[cpu].job_share = share;
  for (Event& event : events) {
    if (!competes(event)) continue;
    const int needed = event.attr.pinned ? 0 : counters_of(event);
    event.share = needed == 0 ? 1 : needed <= room ? share : 0;
  }
}

void Machine::write_online_list() const {
  std::string list;
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (!cpus[cpu].online) continue;
    const bool begins = cpu == 0 || !cpus[cpu - 1].online;
    const bool ends = cpu + 1 == cpus.size() || !cpus[cpu + 1].online;
    if (begins && !list.empty()) list += ',';
    if (!begins && ends) list += '-';
    if (begins || ends) list += std::to_string(cpu);
  }
  const std::string folder = root_ + "/sys/devices/system/cpu";
  std::filesystem::create_directories(folder);
  std::ofstream(folder + "/online") << list << '\n';
}

}  // namespace tessera::test::perf_sim
