#include <tessera/counter.h>

/* Touches fresh pages, and gives the page faults counted meanwhile. Returns 0 or an errno. */
int count_faults(volatile char* memory, size_t pages, uint64_t* faults) {
  const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
  struct tessera_counter counter;
  struct tessera_count before = {0};
  struct tessera_count after = {0};
  int error = tessera_counter_open(&counter, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
  if (error == 0) error = tessera_counter_read(&counter, &before);
  for (size_t page = 0; page < pages; ++page) memory[page * page_size] = 1;
  if (error == 0) error = tessera_counter_read(&counter, &after);
  tessera_counter_close(&counter);
  *faults = after.value - before.value;
  return error;
}
