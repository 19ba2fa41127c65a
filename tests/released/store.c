/* A store built against the released header. It writes a line for each sample of schema "known". */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <tessera/plugin.h>

#include "fenced.h"

static int open_store(const tessera_host* host, void** instance) {
  *instance = fopen(host->settings[0].texts[0], "ae");
  if (*instance != NULL) return TESSERA_OK;
  host->fail(host, "cannot open the file");
  return TESSERA_ERROR;
}

static const char* cursor(void* instance) {
  (void)instance;
  return NULL;
}

static int prepare(void* instance, const tessera_schema* schema, void** layout) {
  (void)instance;
  *layout = (void*)schema;
  return TESSERA_OK;
}

static int write_sample(void* instance, void* layout, const tessera_sample* sample) {
  const tessera_schema* schema = layout;
  if (strcmp(schema->name, "known") != 0) return TESSERA_OK;
  const tessera_metric* second =
      (const tessera_metric*)((const char*)schema->metrics + schema->metrics->size);
  fprintf(instance, "%s/%s %" PRIu64 " job=%s %s=%" PRId64 " even=%d %s:%s=%" PRIu64 "\n",
          sample->producer, sample->set, sample->seq, sample->job_id != NULL ? sample->job_id : "",
          second->name, (int64_t)sample->cells[1], (int)(sample->present[0] >> 4 & 1),
          sample->row_labels[sample->row_count - 1], schema->row_metrics->name, sample->cells[6]);
  return TESSERA_OK;
}

static int commit(void* instance, const char* position) {
  (void)position;
  return fflush(instance) == 0 ? TESSERA_OK : TESSERA_ERROR;
}

static void close_store(void* instance) {
  fclose(instance);
}

const tessera_plugin* tessera_plugin_entry(void) {
  static const tessera_option path = {.size = sizeof path,
                                      .name = "path",
                                      .type = TESSERA_OPTION_PATH,
                                      .help = "The file",
                                      .required = 1};
  static const FENCED(tessera_store) store = {{.size = sizeof(tessera_store),
                                               .open = open_store,
                                               .cursor = cursor,
                                               .prepare = prepare,
                                               .write = write_sample,
                                               .commit = commit,
                                               .close = close_store},
                                              FENCE};
  static const FENCED(tessera_plugin) plugin = {{.size = sizeof(tessera_plugin),
                                                 .abi_version = TESSERA_ABI_VERSION,
                                                 .name = "lines",
                                                 .summary = "A line for each sample, for tests",
                                                 .options = &path,
                                                 .option_count = 1,
                                                 .store = &store.value},
                                                FENCE};
  return &plugin.value;
}
