#include <pwd.h>
#include <sys/signalfd.h>

#include <csignal>

#include "apps/jobs/arguments.hpp"
#include "apps/query/arguments.hpp"
#include "apps/serve/listeners.hpp"
#include "apps/serve/protocol.hpp"
#include "apps/serve/router.hpp"
#include "apps/web/assets.hpp"
#include "core/base/log.hpp"
#include "core/base/units.hpp"

namespace tessera::serve {
namespace {

constexpr http::Limits limits{.clients = 512, .bodies = 48};

cli::Syntax syntax() {
  return {
      .usage = "tessera serve --store PATH-or-URL [OPTION...]",
      .description = "Serves the web pages and the JSON API. It only reads the store.",
      .flags = {
          query::store_flag(),
          {"listen", "ADDRESS", "HOST:PORT, or unix:PATH for a proxy; may be repeated",
           "127.0.0.1:8414", true},
          {"token-file", "FILE",
           "holds the administrator's token (default: make one, and print a link)"},
          {"proxy-token-file", "FILE", "holds the token of a proxy, which must name a user"},
          {"user-header", "NAME", "the header in which a proxy names the user", "X-Remote-User"},
          {"socket-group", "GROUP", "who may connect to a Unix socket, and so name any user"},
          {"munge", "", "let tessera jobs and tessera job prove their user by MUNGE"},
          {"admin", "USER", "these users see everything; give several with commas", "", true},
          {"timeout", "DURATION", "a query is ended after this", "1m"},
          {"title", "TEXT", "the site's name on the pages"},
          jobs::findings_flag()}};
}

Gate read_gate(const cli::Arguments& arguments) {
  Gate gate{.token = arguments.has("token-file") ? arguments.parsed("token-file", read_token)
                                                 : make_token(),
            .user_header = arguments.text("user-header"),
            .takes_munge = arguments.has("munge")};
  if (arguments.has("proxy-token-file"))
    gate.proxy_token = arguments.parsed("proxy-token-file", read_token);
  if (gate.proxy_token == gate.token)
    throw UsageError("--proxy-token-file: the proxy's token must not be the administrator's");
  for (const std::string& name : query::read_patterns(arguments, "admin")) {
    gate.administrators.insert(name);
    if (const passwd* user = getpwnam(name.c_str())) gate.administrator_uids.insert(user->pw_uid);
  }
  return gate;
}

Nanos parse_timeout(const std::string& typed) {
  const Nanos timeout = parse_duration(typed);
  if (timeout <= 0ns || timeout > longest_timeout)
    fail<UsageError>("it must be above 0, and at most {}", format_duration(longest_timeout));
  return timeout;
}

Fd take_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Fd stop(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!stop) throw_errno("cannot wait for signals");
  return stop;
}

int serve_command(const cli::Words& words) {
  const cli::Arguments arguments(syntax(), words);
  const auto text_of = [&](const char* flag) {
    return arguments.has(flag) ? arguments.text(flag) : "";
  };
  const Gate gate = read_gate(arguments);
  const Nanos timeout = arguments.parsed("timeout", parse_timeout);
  // Each query opens these again. A mistake should show now.
  jobs::read_job_query(arguments);
  try {
    query::open_store(arguments);
  } catch (const UsageError& cause) {
    if (!arguments.has("store") || arguments.text("store").find("://") != std::string::npos) throw;
    // It is no wrong usage, so systemd tries again: the collector may be about to make the store.
    throw std::runtime_error(cause.what());
  }

  std::signal(SIGPIPE, SIG_IGN);
  raise_open_file_limit();
  const Fd stop_signals = take_stop_signals();
  std::vector<BoundPort> ports;
  for (const std::string& address : arguments.all("listen"))
    std::ranges::move(listen_at(address, text_of("socket-group")), std::back_inserter(ports));

  transport::EventLoop loop;
  Runner runner(loop, timeout);
  Router router({arguments.text("store"), text_of("findings"), text_of("title")}, gate, runner);
  const http::Server server(loop, std::move(ports), {{"*", &router}}, limits);
  transport::Watch stop(loop, stop_signals.get(), [&] { loop.stop(); });
  stop.when_readable();

  if (web::index_html.empty()) log_line(web::no_assets);
  for (const std::string& address : arguments.all("listen")) {
    const std::string url = url_of(address);
    const bool shows_token = !url.empty() && !arguments.has("token-file");
    cli::print(fmt::format("Serving {}{}\n", url.empty() ? address : url,
                           shows_token ? "#token=" + gate.token : ""));
  }
  cli::flush_output();
  notify_ready();
  loop.run();
  return 0;
}

}  // namespace
}  // namespace tessera::serve

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::serve::serve_command);
}
