/* The C interface between Tessera and its plugins.
 *
 * A plugin is a shared object that exports tessera_plugin_entry(). Every structure begins with its
 * own size, and grows only at its end; an array of structures is stepped through by the size in
 * its first element. Strings are NUL-terminated. An instance is called by one thread at a time,
 * and keeps no global state: one process may open a plugin many times. */
#ifndef TESSERA_PLUGIN_H
#define TESSERA_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TESSERA_ABI_VERSION 1

/* Results. Call host->fail() with the cause before returning any but TESSERA_OK. */
enum {
  TESSERA_OK = 0,
  TESSERA_ERROR = 1,       /* retried with back-off */
  TESSERA_UNAVAILABLE = 2, /* no such hardware or privilege here: closed, and probed later */
  TESSERA_BAD_OPTION = 3,  /* the configuration is at fault */
  TESSERA_REJECTED = 4     /* a store can never hold this layout or sample: counted, skipped */
};

/* ---- Schemas ----------------------------------------------------------------------------- */

/* Each number takes one 64-bit cell, whatever its width: signed ones sign-extended, and both
 * kinds of float as the bits of a double. Text takes (length + 7) / 8 cells, padded with NULs,
 * with the first byte in the lowest bits. */
enum {
  TESSERA_U64 = 0,
  TESSERA_S64 = 1,
  TESSERA_F64 = 2,
  TESSERA_TEXT = 3,
  TESSERA_U32 = 4,
  TESSERA_U16 = 5,
  TESSERA_U8 = 6,
  TESSERA_S32 = 7,
  TESSERA_S16 = 8,
  TESSERA_S8 = 9,
  TESSERA_F32 = 10
};

enum { TESSERA_COUNTER = 0, TESSERA_GAUGE = 1, TESSERA_CONSTANT = 2 };

typedef struct tessera_metric {
  size_t size;
  const char* name;
  uint32_t type;
  uint32_t kind;
  const char* unit;  /* may be NULL */
  const char* help;  /* may be NULL */
  uint32_t length;   /* text: most bytes; numbers: elements of an array, or 0 for one number */
  uint32_t reserved; /* 0. As padding, it would let the structure grow without a new size. */
} tessera_metric;

/* Cells are laid out in order: the metrics, then the row metrics of each row. */
typedef struct tessera_schema {
  size_t size;
  const char* name;
  const tessera_metric* metrics;
  size_t metric_count;
  const char* row_name; /* what a row stands for, such as "cpu"; NULL without a table */
  const tessera_metric* row_metrics;
  size_t row_metric_count;
  const char* notes; /* KEY=VALUE lines for the peers and stores that know the keys; may be NULL */
} tessera_schema;

/* ---- Options ----------------------------------------------------------------------------- */

enum {
  TESSERA_OPTION_TEXT = 0,
  TESSERA_OPTION_LIST = 1, /* of texts */
  TESSERA_OPTION_INTEGER = 2,
  TESSERA_OPTION_BOOLEAN = 3,
  TESSERA_OPTION_DURATION = 4, /* given in nanoseconds */
  TESSERA_OPTION_SIZE = 5,     /* given in bytes */
  TESSERA_OPTION_PATH = 6      /* a site's own file; given as an absolute path */
};

typedef struct tessera_option {
  size_t size;
  const char* name;
  uint32_t type;
  const char* help;
  const char* fallback; /* the default, as typed on a command line; NULL for none */
  const char* choices;  /* "a|b": all that a text or a list's items may be; NULL for any */
  uint32_t required;
  int64_t minimum; /* bounds of a number; ignored when both are 0 */
  int64_t maximum;
} tessera_option;

/* A validated option. One that has neither a value nor a default has no setting. */
typedef struct tessera_setting {
  size_t size;
  const char* name;
  int64_t number;           /* integer, boolean, duration, size */
  const char* const* texts; /* one for a text or a path, any number for a list */
  size_t text_count;
} tessera_setting;

/* ---- The host ---------------------------------------------------------------------------- */

/* A sampler's set. Before each sample() the host clears all three of these. */
typedef struct tessera_set {
  size_t size;
  uint64_t* cells;
  uint64_t* present; /* a bit per cell */
  uint32_t skip;     /* set it to publish nothing for this set in this round */
  uint32_t reserved;
} tessera_set;

/* Valid from open() until close() returns. */
typedef struct tessera_host tessera_host;
struct tessera_host {
  size_t size;
  void* context; /* the host's own */
  const char* instance;
  const char* root; /* goes before every path to a kernel file; "" for the real ones */
  int64_t interval_ns;
  const tessera_setting* settings;
  size_t setting_count;

  /* Gives the cause of the result that the plugin is about to return. */
  void (*fail)(const tessera_host* host, const char* cause);
  /* Logs a line under the instance's name. Repeats are held back. */
  void (*warn)(const tessera_host* host, const char* message);

  /* Samplers only. Declares the set INSTANCE/part (INSTANCE if part is ""), or declares it again
   * with a new layout, which voids the earlier pointer and leaves every value absent. Arguments
   * are copied. Returns NULL, with the cause already given, for a layout that is not allowed. */
  tessera_set* (*declare)(const tessera_host* host, const char* part, const tessera_schema* schema,
                          const char* const* row_labels, size_t row_count);
  /* Samplers only. Stops publishing a set, and voids its pointer. */
  void (*retire)(const tessera_host* host, const char* part);
  /* With TESSERA_NAMES_JOB, in each sample(): the one job, "" if several may run, or NULL. */
  void (*name_job)(const tessera_host* host, const char* job_id);

  /* Samplers only. The name under which this node's samples are published. */
  const char* producer;
  /* A file in which the instance may keep what must outlast a restart of the daemon, or NULL. It
   * may be missing or stale, and on most nodes a reboot deletes it. */
  const char* state_file;
  /* Samplers only, in sample() or wake(). Publishes the present values of a set as one sample, and
   * leaves them absent. Its schema needs the note sporadic=1, which means that the set has no
   * interval, and is published by this call alone. A time of 0 is now. The job id may be NULL for
   * the node's one job, or "" for none. At most 4,096 samples can be published in one call. */
  int (*publish)(const tessera_host* host, tessera_set* set, int64_t time_ns, const char* job_id);
};

static inline void tessera_put(tessera_set* set, size_t cell, uint64_t bits) {
  set->cells[cell] = bits;
  set->present[cell / 64] |= UINT64_C(1) << (cell % 64);
}

/* ---- Samplers ---------------------------------------------------------------------------- */

enum {
  TESSERA_ISOLATE = 1,  /* can block, or loads vendor code: runs in a process of its own */
  TESSERA_NAMES_JOB = 2 /* calls name_job(), and so is sampled before the others */
};

typedef struct tessera_sampler {
  size_t size;
  uint32_t flags;
  const tessera_schema* schemas; /* for `tessera plugins`; only declare() binds */
  size_t schema_count;

  int (*open)(const tessera_host* host, void** instance);
  /* On TESSERA_OK every declared set that is not sporadic is published, and otherwise none. */
  int (*sample)(void* instance);
  void (*close)(void* instance);
  /* Both or neither. Without them, a pause closes the instance and a resume opens a new one. */
  int (*pause)(void* instance);
  int (*resume)(void* instance);
  /* Both or neither. descriptor() comes once, after open(), and may return -1. Whenever that
   * descriptor is readable, wake() is called between the rounds, and must read it empty. */
  int (*descriptor)(void* instance);
  int (*wake)(void* instance);
} tessera_sampler;

/* ---- Stores ------------------------------------------------------------------------------ */

typedef struct tessera_sample {
  size_t size;
  const char* producer;
  const char* set;
  uint64_t epoch;
  uint64_t seq;
  int64_t time_ns;
  int64_t duration_ns;
  const char* job_id; /* NULL when absent */
  const char* const* row_labels;
  size_t row_count;
  const uint64_t* cells;
  const uint64_t* present;      /* a bit per cell */
  const uint64_t* component_id; /* the site's number for the producer; NULL when absent */
  const uint64_t* app_id;       /* the job's step or application; NULL when absent */
  int64_t interval_ns;          /* between the set's samples; 0 if it has no fixed one */
} tessera_sample;

/* How a store that takes samples is doing otherwise. The host clears it before each call. */
typedef struct tessera_store_health {
  size_t size;
  const char* problem; /* what an administrator must see to, valid until the next call; or NULL */
  int64_t full_in_ns;  /* until its disk is full, as the data grows now; 0 if never or unknown */
  uint64_t evicted;    /* samples deleted before their time, to make room, since the last call */
  int64_t holds_ns;    /* how long a time of samples its disk has room for; 0 if unknown */
  uint64_t rejected;   /* samples that write() took but its server refused, since the last call */
} tessera_store_health;

/* After any result but TESSERA_OK and TESSERA_REJECTED the host closes the store, opens it again
 * later, and repeats all that followed the last commit. So does a restart after a crash.
 * Commits come four times a second at most. A store that wants fewer has a duration option named
 * commit_every, which the host obeys up to 10 s. */
typedef struct tessera_store {
  size_t size;
  int (*open)(const tessera_host* host, void** instance);
  /* The cursor of the last commit that the store holds, or NULL if it holds or keeps none. */
  const char* (*cursor)(void* instance);
  /* Comes once for each layout, before its first sample. The schema is valid until close(). */
  int (*prepare)(void* instance, const tessera_schema* schema, void** layout);
  int (*write)(void* instance, void* layout, const tessera_sample* sample);
  /* Makes all writes since the last commit durable, together with the cursor: one short line of
   * printable ASCII. An idle store gets a commit without writes about once a minute. */
  int (*commit)(void* instance, const char* cursor);
  /* Abandons what is not committed. */
  void (*close)(void* instance);

  /* May be NULL. Finds what open() would refuse, for `tessera check`. It creates, changes and locks
   * nothing, and asks no server. Any result but TESSERA_OK refuses the configuration. */
  int (*check)(const tessera_host* host);
  /* May be NULL. Comes after each commit. */
  int (*health)(void* instance, tessera_store_health* health);
} tessera_store;

/* ---- The entry point --------------------------------------------------------------------- */

typedef struct tessera_plugin {
  size_t size;
  uint32_t abi_version; /* TESSERA_ABI_VERSION */
  const char* name;
  const char* summary;
  const tessera_option* options;
  size_t option_count;
  const tessera_sampler* sampler; /* exactly one of these two */
  const tessera_store* store;
} tessera_plugin;

__attribute__((visibility("default"))) const tessera_plugin* tessera_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
