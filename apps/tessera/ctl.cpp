#include "apps/cli/daemon_client.hpp"
#include "apps/tessera/commands.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace tessera::cli {

int ctl_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera ctl reload|pause NAME|resume NAME [--config DIR]",
       .description =
           "reload   applies a changed configuration, or keeps the old one if it is bad\n"
           "pause    stops a sampler, and returns once its descriptors are closed\n"
           "resume   starts it again",
       .flags = {config_flag()},
       .least_operands = 1,
       .most_operands = 2},
      words);
  const std::string& verb = arguments.operands()[0];
  control::Question question{
      .topic = control::Topic::reload,
      .names = {arguments.operands().begin() + 1, arguments.operands().end()}};
  if (verb == "pause" || verb == "resume") {
    question.topic = verb == "pause" ? control::Topic::pause : control::Topic::resume;
    if (question.names.empty()) fail<UsageError>("{} needs the name of a sampler", verb);
  } else if (verb != "reload") {
    fail<UsageError>("there is no order '{}'{}", verb,
                     suggestion(verb, {"reload", "pause", "resume"}));
  } else if (!question.names.empty()) {
    throw UsageError("reload takes no name");
  }
  log_line(ask_daemon(arguments, question).text);
  return 0;
}

}  // namespace tessera::cli
