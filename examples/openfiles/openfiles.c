#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tessera/plugin.h>

static const tessera_metric metrics[] = {
    {sizeof(tessera_metric), "handles", TESSERA_U64, TESSERA_GAUGE, "files", "Open files"}};

static const tessera_schema schema = {
    .size = sizeof schema, .name = "openfiles", .metrics = metrics, .metric_count = 1};

struct instance {
  const tessera_host* host;
  tessera_set* set;
  int fd;
};

static int fail(const tessera_host* host, int result, const char* cause) {
  char message[256];
  snprintf(message, sizeof message, "cannot read /proc/sys/fs/file-nr: %s", cause);
  host->fail(host, message);
  return result;
}

static int open_sampler(const tessera_host* host, void** instance) {
  tessera_set* set = host->declare(host, "", &schema, NULL, 0);
  if (set == NULL) return TESSERA_ERROR; /* the host knows the cause */

  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/proc/sys/fs/file-nr", host->root);
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return fail(host, TESSERA_UNAVAILABLE, strerror(errno));

  struct instance* self = malloc(sizeof *self);
  if (self == NULL) {
    close(fd);
    return fail(host, TESSERA_ERROR, "out of memory");
  }
  *self = (struct instance){host, set, fd};
  *instance = self;
  return TESSERA_OK;
}

static int sample(void* instance) {
  const struct instance* self = instance;
  char text[32] = ""; /* enough for the first of its three numbers */
  if (pread(self->fd, text, sizeof text - 1, 0) < 0) {
    return fail(self->host, TESSERA_ERROR, strerror(errno));
  }
  char* end = NULL;
  const uint64_t handles = strtoull(text, &end, 10);
  if (end == text) return fail(self->host, TESSERA_ERROR, "it holds no number");
  tessera_put(self->set, 0, handles);
  return TESSERA_OK;
}

static void close_sampler(void* instance) {
  struct instance* self = instance;
  close(self->fd);
  free(self);
}

const tessera_plugin* tessera_plugin_entry(void) {
  static const tessera_sampler sampler = {.size = sizeof sampler,
                                          .schemas = &schema,
                                          .schema_count = 1,
                                          .open = open_sampler,
                                          .sample = sample,
                                          .close = close_sampler};
  static const tessera_plugin plugin = {.size = sizeof plugin,
                                        .abi_version = TESSERA_ABI_VERSION,
                                        .name = "openfiles",
                                        .summary = "Number of open files on the node",
                                        .sampler = &sampler};
  return &plugin;
}
