// Runs chDB, which is ClickHouse as a library, as a server with the real HTTP and native handlers.
// Usage: chdb_server LIBRARY --config-file=PATH. It ends after ten minutes.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** words) {
  if (count != 3) return 2;
  void* library = dlopen(words[1], RTLD_NOW);
  void* (*run)(int, char**) = NULL;
  if (library != NULL) *(void**)&run = dlsym(library, "query_stable_v2");
  if (run == NULL) {
    fprintf(stderr, "cannot load chDB: %s\n", dlerror());
    return 1;
  }
  char script[] =
      "--query=SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; SELECT sleep(1) FROM "
      "numbers(600) SETTINGS max_block_size = 1 FORMAT Null";
  char* arguments[] = {"clickhouse", words[2], "--log-level=warning", script};
  run(sizeof arguments / sizeof *arguments, arguments);
  return 1;
}
