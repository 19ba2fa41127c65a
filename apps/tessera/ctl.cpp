#include "apps/cli/daemon_client.hpp"
#include "apps/tessera/commands.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace tessera::cli {

int ctl_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera ctl reload|pause NAME|resume NAME|forget HOSTLIST [--config DIR]",
       .description =
           "reload   applies a changed configuration, or keeps the old one if it is bad\n"
           "pause    stops a sampler, and returns once its descriptors are closed\n"
           "resume   starts it again\n"
           "forget   stops expecting samples from nodes that are gone for good",
       .flags = {config_flag()},
       .least_operands = 1,
       .most_operands = 2},
      words);
  const std::string& verb = arguments.operands()[0];
  const Words names(arguments.operands().begin() + 1, arguments.operands().end());
  control::Question question{.topic = control::Topic::reload};
  if (verb == "pause" || verb == "resume") {
    if (names.empty()) fail<UsageError>("{} needs the name of a sampler", verb);
    question = {.topic = verb == "pause" ? control::Topic::pause : control::Topic::resume,
                .names = names};
  } else if (verb == "forget") {
    if (names.empty()) throw UsageError("forget needs a host list");
    question = {.topic = control::Topic::forget, .nodes = names[0]};
  } else if (verb != "reload") {
    fail<UsageError>("there is no order '{}'{}", verb,
                     suggestion(verb, {"reload", "pause", "resume", "forget"}));
  } else if (!names.empty()) {
    throw UsageError("reload takes no name");
  }
  log_line(ask_daemon(arguments, question).text);
  return 0;
}

}  // namespace tessera::cli
