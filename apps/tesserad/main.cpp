// The supervisor. Its arguments are read in apps/config.
#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "core/base/resource_limits.hpp"
#include "core/supervisor/process_setup.hpp"
#include "core/supervisor/supervisor.hpp"

int main(int argc, char** argv) try {
  using namespace tessera;
  occupy_standard_descriptors();
  set_log_name("tesserad");
  raise_open_file_limit();
  const std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
  supervisor::Supervisor(arguments).run();
  return 0;
} catch (const tessera::supervisor::Exit& exit) {
  if (*exit.what() != '\0') tessera::log_line(exit.what());
  return exit.status;
} catch (const std::exception& error) {
  tessera::log_line(tessera::explain_with_limits(error));
  return dynamic_cast<const tessera::UsageError*>(&error) != nullptr ? 2 : 1;
}
