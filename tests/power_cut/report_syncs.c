/* Preloaded, this hands each sync to the simulated disk that listens at $DISK_SOCKET. The disk
 * reads the file from its own process: closing a second descriptor here would drop SQLite's locks.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int fsync(int fd) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const char* path = getenv("DISK_SOCKET");
  if (path == NULL) abort();
  strncpy(address.sun_path, path, sizeof address.sun_path - 1);

  /* A real sync is not interrupted by a signal. */
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  char done = 0;
  const int disk = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(disk, (const struct sockaddr*)&address, sizeof address) != 0 ||
      write(disk, &fd, sizeof fd) != sizeof fd || read(disk, &done, 1) != 1) {
    raise(SIGKILL); /* The power is off. */
  }
  close(disk);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return 0;
}

int fdatasync(int fd) {
  return fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
