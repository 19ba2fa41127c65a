#include "apps/backup/checked_copy.hpp"
#include "apps/cli/arguments.hpp"
#include "core/base/files.hpp"

namespace tessera::backup {
namespace {

int backup_command(const cli::Words& words) {
  const cli::Arguments arguments(
      {.usage = "tessera backup DATABASE FILE",
       .description =
           "Copies an sqlite store, which may be in use, to a new file, and checks the copy.",
       .least_operands = 2,
       .most_operands = 2},
      words);
  const std::string file = absolute_path(arguments.operands()[1]);
  if (path_exists(file)) fail<UsageError>("{} exists, and no file is overwritten", file);
  CheckedCopy(arguments.operands()[0], file).move_into_place();
  return 0;
}

}  // namespace
}  // namespace tessera::backup

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::backup::backup_command);
}
