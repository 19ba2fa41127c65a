/* The least that any monitor of the five basic files can cost: it sleeps to the interval, reads
 * each open file to its end, and writes 128 bytes to a socket.
 * Usage: floor ADDRESS PORT INTERVAL_NS ROUNDS */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { file_count = 5, second = 1000000000 };

int main(int argc, char** argv) {
  static const char* const paths[file_count] = {"/proc/meminfo", "/proc/vmstat", "/proc/stat",
                                                "/proc/net/dev", "/proc/loadavg"};
  static char buffer[1 << 20];
  if (argc != 5) return 2;

  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)atoi(argv[2]))};
  inet_pton(AF_INET, argv[1], &address.sin_addr);
  const int sink = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(sink, (struct sockaddr*)&address, sizeof address) != 0) {
    perror("floor: connect");
    return 1;
  }
  int files[file_count];
  for (int i = 0; i < file_count; ++i) files[i] = open(paths[i], O_RDONLY);

  const long long interval = atoll(argv[3]);
  for (long rounds = atol(argv[4]); rounds > 0; --rounds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    const long long next =
        (((long long)time.tv_sec * second + time.tv_nsec) / interval + 1) * interval;
    time = (struct timespec){next / second, next % second};
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, NULL);
    for (int i = 0; i < file_count; ++i) {
      ssize_t got = 0;
      for (off_t at = 0; (got = pread(files[i], buffer, sizeof buffer, at)) > 0;) at += got;
    }
    if (write(sink, buffer, 128) != 128) return 1;
  }
  return 0;
}
