/* The least that any monitor of the five basic files can cost: it sleeps to the interval, reads
 * each open file to its end, and writes 128 bytes to a socket. Without an address it only sleeps.
 * At the end, or at SIGTERM, it prints the time at which each round began.
 * Usage: floor INTERVAL_NS ROUNDS [ADDRESS PORT] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { file_count = 5, second = 1000000000, most_rounds = 1 << 20 };

static volatile sig_atomic_t stopping;

static void stop(int number) {
  stopping = number;
}

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return (long long)time.tv_sec * second + time.tv_nsec;
}

static int connect_to(const char* host, const char* port) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)atoi(port))};
  inet_pton(AF_INET, host, &address.sin_addr);
  const int sink = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(sink, (struct sockaddr*)&address, sizeof address) == 0) return sink;
  perror("floor: connect");
  exit(1);
}

int main(int argc, char** argv) {
  static const char* const paths[file_count] = {"/proc/meminfo", "/proc/vmstat", "/proc/stat",
                                                "/proc/net/dev", "/proc/loadavg"};
  static char buffer[1 << 20];
  static long long starts[most_rounds];
  if (argc != 3 && argc != 5) return 2;
  signal(SIGTERM, stop);
  const int sink = argc == 5 ? connect_to(argv[3], argv[4]) : -1;
  int files[file_count];
  for (int i = 0; i < file_count; ++i) files[i] = open(paths[i], O_RDONLY);

  const long long interval = atoll(argv[1]);
  const long rounds = atol(argv[2]);
  long done = 0;
  while (done < rounds && done < most_rounds && !stopping) {
    const long long next = (now() / interval + 1) * interval;
    const struct timespec time = {next / second, next % second};
    if (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, NULL) != 0) continue;
    starts[done++] = now();
    if (sink < 0) continue;
    for (int i = 0; i < file_count; ++i) {
      ssize_t got = 0;
      for (off_t at = 0; (got = pread(files[i], buffer, sizeof buffer, at)) > 0;) at += got;
    }
    if (write(sink, buffer, 128) != 128) return 1;
  }
  for (long round = 0; round < done; ++round) printf("%lld\n", starts[round]);
  return 0;
}
