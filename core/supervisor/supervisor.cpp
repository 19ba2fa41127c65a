#include "core/supervisor/supervisor.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "core/base/error.hpp"
#include "core/base/file_identity.hpp"
#include "core/base/installation.hpp"
#include "core/base/pack.hpp"
#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "core/supervisor/control.hpp"
#include "core/supervisor/privileges.hpp"
#include "core/supervisor/process_setup.hpp"

namespace tessera::supervisor {
namespace {

// SIGTERM ends the daemon within 10 s, whatever hangs.
constexpr Nanos time_for_hosts = 1500ms;
constexpr Nanos time_for_all = 9s;

Fd catch_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t caught;
  sigemptyset(&caught);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) sigaddset(&caught, number);
  sigprocmask(SIG_BLOCK, &caught, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, children would vanish unreported
  Fd signals(signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals) throw_errno("cannot catch signals");
  return signals;
}

bool has_store_in(const Config& config, const std::string& directory) {
  for (const StoreConfig& store : config.pipeline.stores) {
    for (const Setting& setting : store.settings) {
      if (!setting.texts.empty() && setting.texts[0].starts_with(directory + "/")) return true;
    }
  }
  return false;
}

}  // namespace

Supervisor::Supervisor(const std::vector<std::string>& arguments)
    : signals_(catch_signals()),
      loaded_(read_first_config(arguments)),
      run_(random_u64()),
      state_dir_(config_.process.state_dir),
      paused_(state_dir_.load_paused()),
      board_(host::Board::create()),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      listeners_(listen_on(config_.process.ports)),
      hosts_(board_.get(), doorbell_.get()) {
  if (!doorbell_) throw_errno("cannot make an eventfd");
  apply_scheduling(config_.process);
  make_private_directory(state_dir_.journal_dir(), config_.process.user);
  control_ = listen_for_control(state_dir_.path());

  std::vector<int> inherited = {board_.get(), doorbell_.get(), control_.get()};
  worker::Setup setup{config_.pipeline, run_, state_dir_.journal_dir(), config_.process.user};
  for (const auto& [port, socket] : listeners_) {
    inherited.push_back(socket.get());
    setup.listeners.push_back(port);
  }
  worker_.emplace(std::move(setup), std::move(inherited));
  log("version {} is starting as {}, with {} samplers and {} stores", version(),
      config_.pipeline.producer, config_.samplers.size(), config_.pipeline.stores.size());
  share_state_dir(config_);
  apply_config();
}

Supervisor::~Supervisor() {
  if (state_dir_.is_locked()) remove_control_socket(state_dir_.path());
}

void Supervisor::run() {
  while (true) {
    take_signals();
    for (const worker::Request& request : worker_->take_requests()) handle_request(request);
    if (!worker_->running()) restore_state_dir();
    answer_for_worker();
    Nanos next = continue_reload();
    // A worker that is stopping would pass no reply on.
    if (!is_reloading()) worker_->replace_if_outdated();
    const Nanos now = steady_now();
    next = std::min(next, hosts_.supervise(now));
    // The hosts go first, so that the worker can deliver their last samples.
    if (stop_by_ && hosts_.empty()) worker_->stop(*stop_by_);
    next = std::min(next, worker_->supervise(now, hosts_));
    hosts_.set_follower(worker_->follower());
    if (stop_by_ && worker_->finished()) break;
    answer_when_done();
    sleep_until(next);
  }
  if (!fatal_.empty()) throw std::runtime_error(fatal_);
}

void Supervisor::begin_stop() {
  stop_by_ = steady_now() + time_for_all;
  hosts_.stop(steady_now() + time_for_hosts);
  if (const auto clients = std::exchange(next_reload_, std::nullopt))
    reload_clients_.insert(reload_clients_.end(), clients->begin(), clients->end());
  end_reload(1, "the daemon is stopping");
}

void Supervisor::sleep_until(Nanos time) {
  std::vector<pollfd> watched = hosts_.awaited();
  watched.push_back({signals_.get(), POLLIN, 0});
  if (const Channel* channel = worker_->channel())
    watched.push_back({channel->fd(), channel->poll_events(), 0});
  if (reader_) watched.push_back(reader_->awaited());
  if (!worker_->outage().empty()) watched.push_back({control_.get(), POLLIN, 0});
  const timespec left = to_timespec(std::max(time - steady_now(), 0ns));
  ppoll(watched.data(), watched.size(), time == Nanos::max() ? nullptr : &left, nullptr);
}

void Supervisor::take_signals() {
  signalfd_siginfo caught{};
  while (read(signals_.get(), &caught, sizeof caught) == sizeof caught) {
    if (stop_by_ || caught.ssi_signo == SIGCHLD) continue;
    restore_state_dir();  // so that the worker can leave its journal there
    if (stop_by_) continue;
    if (caught.ssi_signo == SIGHUP) {
      ask_for_reload(std::nullopt);
    } else {
      begin_stop();
    }
  }
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    hosts_.ended(child, status);
    worker_->ended(child, status);
    if (reader_) reader_->ended(child, status);
  }
}

void Supervisor::handle_request(const worker::Request& request) {
  if (stop_by_) return worker_->reply({request.id, 1, "the daemon is stopping"});
  if (request.verb == worker::Verb::restore_state_dir) {
    if (restore_state_dir()) worker_->restart(control_.get());
    return;
  }
  if (request.verb == worker::Verb::reload) return ask_for_reload(request.id);
  if (request.verb == worker::Verb::restart) return worker_->mark_outdated();
  if (hosts_.find(request.name) == nullptr) {
    if (is_reloading()) return after_reload_.push_back(request);
    return worker_->reply({request.id, 2,
                           fmt::format("there is no sampler '{}'{}", request.name,
                                       suggestion(request.name, hosts_.names()))});
  }

  std::set<std::string> paused = paused_;
  if (request.verb == worker::Verb::pause) {
    paused.insert(request.name);
  } else {
    paused.erase(request.name);
  }
  try {
    state_dir_.save_paused(paused);
  } catch (const std::system_error& error) {
    // A job is waiting for the counters, so the order holds even if it cannot be saved.
    log("{}; a restart will not remember which samplers are paused", error.what());
  }
  paused_ = std::move(paused);
  hosts_.set_paused(request.name, request.verb == worker::Verb::pause);
  unanswered_.push_back(request);
}

/// A job's prolog relies on the counters being free when `tessera ctl pause` returns.
void Supervisor::answer_when_done() {
  std::erase_if(unanswered_, [&](const worker::Request& request) {
    const bool pausing = request.verb == worker::Verb::pause;
    const Sampler* sampler = hosts_.find(request.name);
    if (sampler == nullptr || paused_.contains(request.name) != pausing) {
      worker_->reply({request.id, 1, "a later order overtook this one"});
      return true;
    }
    const auto& [state, detail] = std::tie(sampler->status.state, sampler->status.detail);
    const bool obeyed = sampler->orders_pending == 0 && sampler->pause_ordered == pausing;
    if (sampler->host != nullptr && !obeyed) return false;
    const bool failed = pausing ? sampler->stuck_host != 0 : state > host::State::unavailable;
    worker_->reply({request.id, failed ? uint8_t{1} : uint8_t{0},
                    fmt::format("{}: {}{}{}", request.name, name_of(state),
                                detail.empty() ? "" : ": ", detail)});
    return true;
  });
}

void Supervisor::ask_for_reload(std::optional<uint64_t> client) {
  if (!next_reload_) next_reload_.emplace();
  if (client) next_reload_->push_back(*client);
}

/// Returns when it next has something to do, unless the reader answers before.
Nanos Supervisor::continue_reload() {
  while (is_reloading()) {
    try {
      if (!reader_) {
        reload_clients_ = *std::exchange(next_reload_, std::nullopt);
        reader_.emplace(loaded_);
      }
      std::optional<LoadedConfig> read = reader_->take_config();
      if (!read) return reader_->deadline();
      share_state_dir(read->config);
      loaded_ = std::move(*read);
      apply_config();
      const std::string text = fmt::format("reloaded, with {} samplers", config_.samplers.size());
      log_line(text);
      worker_->reconfigure(config_.pipeline);
      end_reload(0, text);
    } catch (const std::exception& error) {
      const std::string text = fmt::format("the old configuration stays: {}", error.what());
      log_line(text);
      end_reload(2, text);
    }
  }
  return Nanos::max();
}

void Supervisor::end_reload(uint8_t status, const std::string& text) {
  reader_.reset();
  for (const uint64_t client : std::exchange(reload_clients_, {}))
    worker_->reply({client, status, text});
  for (const worker::Request& request : std::exchange(after_reload_, {})) handle_request(request);
}

void Supervisor::apply_config() {
  for (const SkippedFile& file : config_.skipped_files) {
    if (file.surprising) log("passing over {}: {}", file.file, file.reason);
  }
  hosts_.configure(config_, run_, paused_);
}

void Supervisor::share_state_dir(const Config& config) const {
  const std::string& user = config.process.user;
  if (!user.empty() && has_store_in(config, state_dir_.path()))
    share_directory(state_dir_.path(), user);
}

/// Makes again what somebody has removed from the state directory. Returns whether all is there.
bool Supervisor::restore_state_dir() try {
  const std::string& path = state_dir_.path();
  if (state_dir_.is_locked() && !is_missing(state_dir_.journal_dir()) &&
      !is_missing(control_socket_path(path))) {
    return true;
  }
  if (!state_dir_.is_locked()) state_dir_.lock();
  log("{} was removed, or a part of it; making it again", path);
  if (!paused_.empty()) state_dir_.save_paused(paused_);
  share_state_dir(config_);
  make_private_directory(state_dir_.journal_dir(), config_.process.user);
  control_ = listen_for_control(path);
  worker_->restart(control_.get());
  return true;
} catch (const std::system_error& error) {
  restore_log_(error.what());
  // A service manager may be able to make what this process, in its sandbox, cannot.
  if (const int code = error.code().value(); !stop_by_ && (code == EROFS || code == EACCES)) {
    fatal_ = fmt::format("state_dir was removed, and cannot be made again: {}", error.what());
    begin_stop();
  }
  return false;
}

/// Commands would otherwise wait for a worker that does not come. The question is left unread.
void Supervisor::answer_for_worker() {
  const std::string outage = worker_->outage();
  for (int count = 0; !outage.empty() && count < 64; ++count) {
    Fd client(accept4(control_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) return;
    Channel(std::move(client)).send(pack(control::Answer{1, outage}));
  }
}

}  // namespace tessera::supervisor
