// The plugin's tests prove nothing unless the simulator has the kernel's traps.
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "core/base/files.hpp"
#include "tests/samplers/xe/node.hpp"

namespace tessera::test {
namespace {

Fd open_event(perf_event_attr attr, long cpu = 0, long group = -1) {
  return Fd(static_cast<int>(syscall(SYS_perf_event_open, &attr, -1L, cpu, group, 0L)));
}

int refusal(const perf_event_attr& attr, long cpu = 0, long group = -1) {
  return open_event(attr, cpu, group) ? 0 : errno;
}

uint64_t count_of(const Fd& event) {
  uint64_t count = 0;
  REQUIRE(read(event.get(), &count, sizeof count) == sizeof count);
  return count;
}

TEST_CASE("the simulator sums frequencies per read, stop and foreign open") {
  GpuNode node;
  const uint32_t type = node.plug(0, media_gpu()).type;
  const Fd event = open_event({.type = type, .config = 4});
  CHECK(count_of(event) == 1200);
  CHECK(count_of(event) == 2400);
  node.pass(3600);
  CHECK(count_of(event) == 3600);
  // What a 32-bit shift makes of GT 1 opens, and shows GT 0.
  CHECK(count_of(open_event({.type = type, .config = 0x10000004})) == 1200);
  CHECK(count_of(event) == 6000);
  REQUIRE(ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0) == 0);
  CHECK(count_of(event) == 7200);
  CHECK(count_of(event) == 7200);
}

TEST_CASE("the simulator holds a watched GT out of C6") {
  GpuNode node;
  const uint32_t type = node.plug(0, media_gpu()).type;
  const Fd c6 = open_event({.type = type, .config = 1});
  node.pass(1);
  const Fd engine = open_event({.type = type, .config = 2, .disabled = 1});
  node.pass(1);
  CHECK(count_of(c6) == 250);
}

TEST_CASE("the simulator refuses what the kernel refuses, and notices a second close") {
  GpuNode node;
  const uint32_t type = node.plug(0, two_tile_gpu()).type;
  const uint32_t other_type = node.plug(1, media_gpu()).type;
  for (const uint64_t config : {0x6ULL, 0x1000000000000004ULL, 0x401002ULL, 0x1004ULL,
                                0x100000000004ULL, 0x100000400002ULL}) {
    CHECK(refusal({.type = type, .config = config}) == ENOENT);
  }
  CHECK(refusal({.type = other_type + 1, .config = 4}) == ENOENT);
  CHECK(refusal({.type = type, .config = 4}, -1) == EINVAL);
  CHECK(refusal({.type = type, .config = 4, .sample_period = 1}) == EINVAL);
  CHECK(refusal({.type = type, .config = 4, .sample_type = PERF_SAMPLE_BRANCH_STACK}) ==
        EOPNOTSUPP);

  Fd leader = open_event({.type = type, .config = 4, .read_format = PERF_FORMAT_GROUP});
  CHECK(refusal({.type = type, .config = 5}, 1, leader.get()) == EINVAL);
  CHECK(refusal({.type = other_type, .config = 5}, 0, leader.get()) == EINVAL);
  uint64_t word = 0;
  CHECK((read(leader.get(), &word, sizeof word) == -1 ? errno : 0) == ENOSPC);
  close(leader.get());
  leader.reset();
  CHECK(std::exchange(node.machine.violations, 0) == 1);
}

TEST_CASE("the simulator notices a read and a close of an engine that has gone") {
  GpuNode node;
  Gpu model = media_gpu();
  model.engines.push_back({0, 4, 1});
  Gpu& gpu = node.plug(0, model);
  Fd event = open_event({.type = gpu.type, .config = 0x401002});
  sim::xe::Machine::set_ccs_mode(gpu, 1);
  count_of(event);
  event.reset();
  CHECK(std::exchange(node.machine.violations, 0) == 2);
}

TEST_CASE("the simulator's query takes only the exact size") {
  GpuNode node;
  node.plug(0, two_tile_gpu());
  const Fd render_node = open_file(node.root / "dev/dri/renderD128", O_RDONLY);
  char reply[256];
  uint64_t request[5] = {0, 3, reinterpret_cast<uintptr_t>(reply)};
  const auto query = [&] { return ioctl(render_node.get(), 0xC0286440, request) == 0 ? 0 : errno; };
  CHECK(query() == 0);
  CHECK(request[1] >> 32 == 8 + 2 * 96);
  CHECK(query() == 0);
  request[1] += 1ULL << 32;
  CHECK(query() == EINVAL);
}

}  // namespace
}  // namespace tessera::test
