#define CATCH_CONFIG_RUNNER
#include <sys/stat.h>

#include <csignal>

#include "tests/support/catch.hpp"

int main(int argc, char** argv) {
  umask(022);
  std::signal(SIGPIPE, SIG_IGN);
  return Catch::Session().run(argc, argv);
}
