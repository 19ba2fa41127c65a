/* Lets a thread count its own cycles, instructions or other events. On arm64 a reading takes no
 * system call, if the administrator has set kernel.perf_user_access to 1. Otherwise, and on other
 * processors, it takes one read(2). For C and C++; there is nothing to link. In strict ISO C,
 * define _DEFAULT_SOURCE. See tessera_counter(3).
 *
 *   struct tessera_counter counter;
 *   struct tessera_count before, after;
 *   tessera_counter_open(&counter, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
 *   tessera_counter_read(&counter, &before);
 *   work();
 *   tessera_counter_read(&counter, &after);
 *   if (after.missed_ns == before.missed_ns) use(after.value - before.value);
 *   tessera_counter_close(&counter);
 *
 * Functions that return an int give 0, or an errno. A counter must not be used in a forked child,
 * to which the kernel does not hand down its page. */
#ifndef TESSERA_COUNTER_H
#define TESSERA_COUNTER_H

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct tessera_counter {
  int fd;
  void* page;   /* the kernel's perf_event_mmap_page, or NULL to use read(2) alone */
  void* thread; /* the only one whose registers hold this counter */
};

struct tessera_count {
  uint64_t value; /* events in user mode since the counter was opened */
  /* Time that the thread ran uncounted: the PMU was crowded, or the core was of another type.
   * The difference of two values is complete only if this is the same in both. */
  uint64_t missed_ns;
  int direct; /* 1 if it came from the register, 0 if from read(2) */
};

/* A register holds no count: it starts near the middle of its range, and is signed. */
static inline uint64_t tessera_counter_value(uint64_t raw, unsigned width, int64_t offset) {
  const uint64_t sign = (uint64_t)1 << (width - 1);
  return ((raw & (2 * sign - 1)) ^ sign) - sign + (uint64_t)offset;
}

#ifdef __aarch64__

/* Reads the counter that a page's index names. Returns 0 if that is not allowed. */
static inline int tessera_counter_register(uint32_t index, uint64_t* raw) {
  const uint64_t may_read_events = 0x8;
  uint64_t granted;
  /* When the sysctl is cleared, the index stays until the thread is next scheduled. Reading this
   * register never traps, and leaves only a few instructions in which the next one can. */
  __asm__ volatile("isb\n\tmrs %0, pmuserenr_el0" : "=r"(granted) : : "memory");
  if (!(granted & may_read_events)) return 0;

  /* The number is part of the instruction. The kernel may reset PMSELR, so that is no way round. */
#define TESSERA_CASE(n)                                                       \
  case (n) + 1:                                                               \
    __asm__ volatile("mrs %0, pmevcntr" #n "_el0" : "=r"(*raw) : : "memory"); \
    return 1;
  switch (index) {
    /* clang-format off */
    TESSERA_CASE(0)  TESSERA_CASE(1)  TESSERA_CASE(2)  TESSERA_CASE(3)  TESSERA_CASE(4)
    TESSERA_CASE(5)  TESSERA_CASE(6)  TESSERA_CASE(7)  TESSERA_CASE(8)  TESSERA_CASE(9)
    TESSERA_CASE(10) TESSERA_CASE(11) TESSERA_CASE(12) TESSERA_CASE(13) TESSERA_CASE(14)
    TESSERA_CASE(15) TESSERA_CASE(16) TESSERA_CASE(17) TESSERA_CASE(18) TESSERA_CASE(19)
    TESSERA_CASE(20) TESSERA_CASE(21) TESSERA_CASE(22) TESSERA_CASE(23) TESSERA_CASE(24)
    TESSERA_CASE(25) TESSERA_CASE(26) TESSERA_CASE(27) TESSERA_CASE(28) TESSERA_CASE(29)
    TESSERA_CASE(30)
      /* clang-format on */
      case 32:
    __asm__ volatile("mrs %0, pmccntr_el0" : "=r"(*raw) : : "memory");
    return 1;
    default:
      return 0;
  }
#undef TESSERA_CASE
}

/* Returns 0 if the counter cannot be read directly just now. */
static inline int tessera_counter_read_direct(const struct tessera_counter* counter,
                                              struct tessera_count* count) {
  const volatile struct perf_event_mmap_page* page =
      (const volatile struct perf_event_mmap_page*)counter->page;
  uint32_t lock;
  if (!page || counter->thread != __builtin_thread_pointer()) return 0;
  do {
    uint64_t raw;
    lock = page->lock;
    /* With the sysctl at 0 the capability is still set, and only the index tells. The index is
     * also 0 while the event has no counter. */
    if (!page->cap_user_rdpmc || !tessera_counter_register(page->index, &raw)) return 0;
    count->value = tessera_counter_value(raw, page->pmc_width, page->offset);
    /* The times are stale, but while the event has a counter their difference is not. */
    count->missed_ns = page->time_enabled - page->time_running;
  } while (page->lock != lock);
  count->direct = 1;
  return 1;
}

/* Asks for direct access. If the page cannot be mapped, read(2) still works. */
static inline int tessera_counter_attach(struct tessera_counter* counter,
                                         struct perf_event_attr* attr) {
  void* page;
  attr->config1 = 0x2; /* "rdpmc" */
  counter->fd = (int)syscall(SYS_perf_event_open, attr, 0L, -1L, -1L, PERF_FLAG_FD_CLOEXEC);
  if (counter->fd < 0) return errno;
  page = mmap(NULL, (size_t)sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, counter->fd, 0);
  if (page != MAP_FAILED) counter->page = page;
  counter->thread = __builtin_thread_pointer();
  return 0;
}

#else

static inline int tessera_counter_read_direct(const struct tessera_counter* counter,
                                              struct tessera_count* count) {
  (void)counter;
  (void)count;
  return 0;
}

static inline int tessera_counter_attach(struct tessera_counter* counter,
                                         struct perf_event_attr* attr) {
  counter->fd = (int)syscall(SYS_perf_event_open, attr, 0L, -1L, -1L, PERF_FLAG_FD_CLOEXEC);
  return counter->fd < 0 ? errno : 0;
}

#endif

/* Starts counting for the calling thread. `type` and `config` are those of perf_event_open(2). */
static inline int tessera_counter_open(struct tessera_counter* counter, uint32_t type,
                                       uint64_t config) {
  struct perf_event_attr attr;
  memset(counter, 0, sizeof *counter);
  memset(&attr, 0, sizeof attr);
  attr.size = sizeof attr;
  attr.type = type;
  attr.config = config;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  return tessera_counter_attach(counter, &attr);
}

/* Always makes the system call, and so can never raise SIGILL. */
static inline int tessera_counter_read_syscall(const struct tessera_counter* counter,
                                               struct tessera_count* count) {
  uint64_t words[3] = {0, 0, 0}; /* value, time enabled, time running */
  const ssize_t got = read(counter->fd, words, sizeof words);
  count->value = words[0];
  count->missed_ns = words[1] - words[2];
  count->direct = 0;
  if (got < 0) return errno;
  return got == (ssize_t)sizeof words ? 0 : EIO;
}

static inline int tessera_counter_read(const struct tessera_counter* counter,
                                       struct tessera_count* count) {
  if (tessera_counter_read_direct(counter, count)) return 0;
  return tessera_counter_read_syscall(counter, count);
}

/* Harmless after a failed open, or a second time. */
static inline void tessera_counter_close(struct tessera_counter* counter) {
  if (counter->page) munmap(counter->page, (size_t)sysconf(_SC_PAGESIZE));
  if (counter->fd >= 0) close(counter->fd);
  memset(counter, 0, sizeof *counter);
  counter->fd = -1;
}

#endif
