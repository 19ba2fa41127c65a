#include "stores/history/backup.hpp"

#include "apps/cli/arguments.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "stores/history/reader.hpp"
#include "stores/sqlite/checked_copy.hpp"

namespace tessera::backup {
namespace {

int backup_command(const cli::Words& words) {
  const cli::Arguments arguments(
      {.usage = "tessera backup STORE COPY",
       .description =
           "Copies a history or an sqlite store, which may be in use, and checks the copy.",
       .least_operands = 2,
       .most_operands = 2},
      words);
  const std::string& store = arguments.operands()[0];
  std::string copy = absolute_path(arguments.operands()[1]);
  if (copy.size() > 1 && copy.ends_with('/')) copy.pop_back();
  if (path_exists(copy)) fail<UsageError>("{} exists, and nothing is overwritten", copy);
  if (!stores::is_history(store)) {
    sqlite::CheckedCopy(store, copy).move_into_place();
    return 0;
  }
  const std::vector<std::string> damaged = stores::back_up_history(absolute_path(store), copy);
  for (const std::string& text : damaged) log("{}; it was copied as it is", text);
  return damaged.empty() ? 0 : 1;
}

}  // namespace
}  // namespace tessera::backup

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::backup::backup_command);
}
