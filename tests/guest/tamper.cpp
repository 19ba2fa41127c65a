// Stands between the kernel and a plugin, and falsifies the PMU's answers, to show that a check can
// fail. The variable TAMPER says how:
//
//   flip N BITS   inverts BITS (hexadecimal) in register N of every sample
//   mute          drops every sample
//   accept        lets a refused perf_event_open succeed
//   lack N        refuses a mask with register N or a later one, as an older driver does
//   index N       makes an event's page name counter N - 1 for direct reads
//   double N      doubles word N of what read(2) gives for an event
#undef _FORTIFY_SOURCE  // it would define read() inline

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

struct Order {
  unsigned long number;
  uint64_t bits;
};

std::optional<Order> ordered(const char* verb) {
  const char* text = getenv("TAMPER");
  if (text == nullptr || strncmp(text, verb, strlen(verb)) != 0) return std::nullopt;
  char* rest = nullptr;
  const unsigned long number = strtoul(text + strlen(verb), &rest, 10);
  return Order{number, strtoull(rest, nullptr, 16)};
}

bool is_event(int fd) {
  uint64_t id = 0;
  return REAL(ioctl)(fd, PERF_EVENT_IOC_ID, &id) == 0;
}

// The kernel's ring cannot be written to, so the plugin is given a copy of the latest one.
perf_event_mmap_page* kernel_page = nullptr;
perf_event_mmap_page* copied_page = nullptr;
size_t mapped_bytes = 0;
uint64_t sampled_registers = 0;

uint64_t& word_at(perf_event_mmap_page* page, uint64_t position) {
  const uint64_t offset = kernel_page->data_offset + position % kernel_page->data_size;
  return reinterpret_cast<uint64_t*>(page)[offset / 8];
}

void pass_records_on(Order flip) {
  const uint64_t head = __atomic_load_n(&kernel_page->data_head, __ATOMIC_ACQUIRE);
  for (uint64_t start = kernel_page->data_tail; start < head;) {
    const auto header = std::bit_cast<perf_event_header>(word_at(kernel_page, start));
    const uint64_t end = start + header.size;
    for (; start < end; start += 8) word_at(copied_page, start) = word_at(kernel_page, start);
    if (header.type != PERF_RECORD_SAMPLE) continue;
    // The registers end the record.
    word_at(copied_page, end - 8UL * std::popcount(sampled_registers >> flip.number)) ^= flip.bits;
  }
  kernel_page->data_tail = head;
  copied_page->data_head = head;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

long syscall(long number, ...) noexcept {
  va_list rest;
  va_start(rest, number);
  long args[6];
  for (long& arg : args) arg = va_arg(rest, long);
  va_end(rest);
  const auto* attr = reinterpret_cast<const perf_event_attr*>(args[0]);
  if (const auto lacking = number == SYS_perf_event_open ? ordered("lack") : std::nullopt;
      lacking && attr->sample_regs_intr >> lacking->number != 0) {
    errno = EINVAL;
    return -1;
  }
  const long result = REAL(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
  if (number != SYS_perf_event_open) return result;
  sampled_registers |= attr->sample_regs_intr;
  return result < 0 && ordered("accept") ? eventfd(0, EFD_CLOEXEC) : result;
}

void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) noexcept {
  void* mapped = REAL(mmap)(address, size, protection, flags, fd, offset);
  const auto index = ordered("index");
  const bool wanted = index || ordered("flip") || ordered("mute");
  if (mapped == MAP_FAILED || !wanted || !is_event(fd)) return mapped;
  if (kernel_page != nullptr) munmap(kernel_page, mapped_bytes);
  kernel_page = static_cast<perf_event_mmap_page*>(mapped);
  mapped_bytes = size;
  copied_page = static_cast<perf_event_mmap_page*>(
      REAL(mmap)(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  *copied_page = *kernel_page;
  if (index) {
    copied_page->index = static_cast<uint32_t>(index->number);
    munmap(std::exchange(kernel_page, nullptr), size);  // or its counter would never be freed
  }
  return copied_page;
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  const int result = REAL(ioctl)(fd, request, va_arg(rest, void*));
  va_end(rest);
  const auto flip = ordered("flip");
  if (flip && request == PERF_EVENT_IOC_DISABLE) pass_records_on(*flip);
  return result;
}

ssize_t read(int fd, void* buffer, size_t size) {
  const ssize_t got = REAL(read)(fd, buffer, size);
  const auto word = ordered("double");
  if (word && got > static_cast<ssize_t>(8 * word->number) && is_event(fd)) {
    static_cast<uint64_t*>(buffer)[word->number] *= 2;
  }
  return got;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
