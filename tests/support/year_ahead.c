/* Preloaded, this puts the wall clock 366 days ahead, for scripts/test --year-ahead. Files' times
 * stay as they are. libfaketime will not do: it moves a timerfd's deadlines on the steady clock
 * too, and passes by the simulators' clock_gettime(). */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static const time_t ahead = 366 * 24 * 3600;
static __typeof__(clock_gettime)* next_clock_gettime;

/* Not on first use: dlsym() allocates, and some allocators read the clock. */
__attribute__((constructor)) static void find_next(void) {
  next_clock_gettime = NEXT(clock_gettime);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = next_clock_gettime != NULL ? next_clock_gettime(clock, now)
                                                : (int)syscall(SYS_clock_gettime, clock, now);
  if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    now->tv_sec += ahead;
  }
  return result;
}

int gettimeofday(struct timeval* restrict now, void* restrict zone) {
  (void)zone;
  struct timespec exact;
  clock_gettime(CLOCK_REALTIME, &exact);
  *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* result) {
  struct timespec exact;
  clock_gettime(CLOCK_REALTIME, &exact);
  if (result != NULL) *result = exact.tv_sec;
  return exact.tv_sec;
}

/* The kernel knows only the real time. A deadline on the steady clock is far smaller, and stays. */
static struct timespec real(const struct timespec* deadline) {
  const time_t shift = deadline->tv_sec > time(NULL) - ahead / 2 ? ahead : 0;
  return (struct timespec){deadline->tv_sec - shift, deadline->tv_nsec};
}

int pthread_cond_timedwait(pthread_cond_t* restrict condition, pthread_mutex_t* restrict mutex,
                           const struct timespec* restrict deadline) {
  const struct timespec until = real(deadline);
  return NEXT(pthread_cond_timedwait)(condition, mutex, &until);
}

int cnd_timedwait(cnd_t* restrict condition, mtx_t* restrict mutex,
                  const struct timespec* restrict deadline) {
  const struct timespec until = real(deadline);
  return NEXT(cnd_timedwait)(condition, mutex, &until);
}

int sem_timedwait(sem_t* restrict semaphore, const struct timespec* restrict deadline) {
  const struct timespec until = real(deadline);
  return NEXT(sem_timedwait)(semaphore, &until);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
