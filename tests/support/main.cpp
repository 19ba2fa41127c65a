#define CATCH_CONFIG_RUNNER
#include <sys/stat.h>

#include <csignal>
#include <set>

#include "tests/support/catch.hpp"

namespace {

std::set<std::string> skip_reasons;

}  // namespace

void tessera::test::note_skip(const std::string& reason) {
  skip_reasons.insert(reason);
}

int main(int argc, char** argv) {
  umask(022);
  std::signal(SIGPIPE, SIG_IGN);
  const int status = Catch::Session().run(argc, argv);
  // CTest takes a test that prints "SKIPPED:" for skipped, even if it has failed.
  for (const std::string& reason : skip_reasons)
    std::printf("%s %s\n", status == 0 ? "SKIPPED:" : "Not all of it ran:", reason.c_str());
  return status;
}
