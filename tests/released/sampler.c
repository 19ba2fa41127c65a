/* A sampler built against the released header. Its values follow from the sample's seq. */
#include <stdlib.h>
#include <string.h>

#include <tessera/plugin.h>

#include "fenced.h"

static const tessera_metric metrics[] = {
    {sizeof(tessera_metric), "total", TESSERA_U64, TESSERA_COUNTER, "bytes", "Seq times step"},
    {sizeof(tessera_metric), "negative", TESSERA_S32, TESSERA_GAUGE, NULL, "Minus seq"},
    {sizeof(tessera_metric), "quarter", TESSERA_F64, TESSERA_GAUGE, NULL, "A quarter of seq"},
    {sizeof(tessera_metric), "word", TESSERA_TEXT, TESSERA_CONSTANT, NULL, "Needs quotes", 8},
    {sizeof(tessera_metric), "even", TESSERA_U8, TESSERA_GAUGE, NULL, "Absent for an odd seq"}};
static const tessera_metric row_metrics[] = {
    {sizeof(tessera_metric), "share", TESSERA_U64, TESSERA_GAUGE, NULL, "Seq plus 100 a row"}};
static const char* const labels[] = {"first", "second"};

static const tessera_schema schema = {.size = sizeof schema,
                                      .name = "known",
                                      .metrics = metrics,
                                      .metric_count = 5,
                                      .row_name = "part",
                                      .row_metrics = row_metrics,
                                      .row_metric_count = 1};

struct instance {
  const tessera_host* host;
  tessera_set* set;
  uint64_t step;
  uint64_t seq;
};

static int open_sampler(const tessera_host* host, void** instance) {
  tessera_set* set = host->declare(host, "", &schema, labels, 2);
  struct instance* self = set != NULL ? malloc(sizeof *self) : NULL;
  if (self == NULL) return TESSERA_ERROR;
  *self = (struct instance){host, set, (uint64_t)host->settings[0].number, 0};
  *instance = self;
  return TESSERA_OK;
}

static int sample(void* instance) {
  struct instance* self = instance;
  const uint64_t seq = ++self->seq;
  const double quarter = (double)seq / 4;
  uint64_t bits = 0;
  self->host->name_job(self->host, "42");
  tessera_put(self->set, 0, seq * self->step);
  tessera_put(self->set, 1, -seq);
  memcpy(&bits, &quarter, sizeof bits);
  tessera_put(self->set, 2, bits);
  memcpy(&bits, "a, \"b\"\0", sizeof bits);
  tessera_put(self->set, 3, bits);
  if (seq % 2 == 0) tessera_put(self->set, 4, 1);
  tessera_put(self->set, 5, seq);
  tessera_put(self->set, 6, seq + 100);
  return TESSERA_OK;
}

/* With these, a pause keeps the epoch. */
static int pause_or_resume(void* instance) {
  (void)instance;
  return TESSERA_OK;
}

const tessera_plugin* tessera_plugin_entry(void) {
  static const tessera_option step = {.size = sizeof step,
                                      .name = "step",
                                      .type = TESSERA_OPTION_INTEGER,
                                      .help = "What the total grows by",
                                      .fallback = "1000"};
  static const FENCED(tessera_sampler) sampler = {{.size = sizeof(tessera_sampler),
                                                   .flags = TESSERA_NAMES_JOB,
                                                   .schemas = &schema,
                                                   .schema_count = 1,
                                                   .open = open_sampler,
                                                   .sample = sample,
                                                   .close = free,
                                                   .pause = pause_or_resume,
                                                   .resume = pause_or_resume},
                                                  FENCE};
  static const FENCED(tessera_plugin) plugin = {{.size = sizeof(tessera_plugin),
                                                 .abi_version = TESSERA_ABI_VERSION,
                                                 .name = "known",
                                                 .summary = "Known values, for tests",
                                                 .options = &step,
                                                 .option_count = 1,
                                                 .sampler = &sampler.value},
                                                FENCE};
  return &plugin.value;
}
