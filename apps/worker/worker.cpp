#include "apps/worker/worker.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/eventfd.h>

#include "core/base/files.hpp"
#include "core/base/pack.hpp"
#include "core/base/resource_limits.hpp"

namespace tessera::worker {
namespace {

using pipeline::HealthSet;
using pipeline::Moment;

/// Housekeeping is done whenever the worker wakes. After this long without that, a timer wakes it.
/// It is put off once half of that has passed, so that rounds at 10 s keep it from firing.
constexpr Nanos longest_idle = 25s;
constexpr Nanos longest_idle_collecting = 1s;

}  // namespace

Worker::Worker(Channel supervisor, const Setup& setup, pipeline::StoreLibraries store_libraries)
    : supervisor_(std::move(supervisor)),
      producer_{setup.pipeline.producer, setup.run, setup.pipeline.component_id},
      earlier_failures_(setup.earlier_failures),
      journal_dir_(setup.journal_dir),
      tls_context_(setup.pipeline.security.keys),
      pipeline_(setup.pipeline, setup.journal_dir, std::move(store_libraries),
                [this] {
                  // on_doorbell() calls journal_grew() itself, which spares a node a system call.
                  if (std::this_thread::get_id() == loop_thread_ && in_doorbell_) return;
                  loop_.post([this] { journal_grew(false); });
                }),
      state_check_(pipeline_.journal(), journal_dir_, setup.pipeline.collects ? 500ms : 4500ms),
      health_(producer_, pipeline_, board_),
      control_(loop_, Fd(control_fd),
               [this](uint64_t client, auto& question) { answer(client, question); }),
      supervisor_watch_(loop_, supervisor_.fd(), [this] { read_supervisor(); }),
      doorbell_watch_(loop_, doorbell_.get(), [this] { on_doorbell(); }),
      housekeeping_(loop_, [this] { on_doorbell(); }),
      stopping_(loop_, [this] { continue_stop(); }),
      reloading_(loop_, [this] { continue_reload(); }),
      early_health_(loop_,
                    [this] {
                      health_minute_ = -1;
                      on_doorbell();
                    }),
      health_minute_(wall_now() / HealthSet::interval) {
  use_keys();
  open_network(setup);
  daemon_events_.note_boot(setup.journal_dir);
  start_alerter();
  early_health_.set(time_for_samplers);
}

void Worker::open_network(const Setup& setup) {
  const auto listeners_of = [&](Port::Service service) {
    std::vector<BoundPort> listeners;
    int fd = first_listener_fd;
    for (const Port& port : setup.listeners) {
      if (port.service == service) listeners.push_back({port, Fd(fd)});
      ++fd;
    }
    return listeners;
  };
  start_forwarder();
  if (auto listeners = listeners_of(Port::Service::native); !listeners.empty()) {
    receiver_.emplace(loop_, tls_context_, pipeline_, std::move(listeners));
  }
  start_partners();
  if (!setup.pipeline.ldms.empty()) {
    ldms_.emplace(loop_, pipeline_, producer_, listeners_of(Port::Service::ldms),
                  [this] { on_doorbell(); });
    if (receiver_) receiver_->leave_connections(ldms_->sources().size());
  }
  if (auto listeners = listeners_of(Port::Service::prometheus); !listeners.empty()) {
    pipeline_.mark_read_by_other_monitors();
    metrics_.emplace(pipeline_.latest(), setup.journal_dir, [this] {
      on_doorbell();
      forget_removed_samplers(Moment::now());
    });
    http_.emplace(loop_, std::move(listeners), http::Server::Routes{{"/metrics", &*metrics_}});
  }
}

void Worker::run() {
  read_supervisor();
  on_doorbell();
  loop_.run();
}

void Worker::read_supervisor() {
  supervisor_.flush();
  while (auto message = supervisor_.receive()) {
    std::visit(
        Handlers{[&](const AddRing&) { pipeline_.add_ring(std::move(message->descriptor)); },
                 [&](const Roster& roster) {
                   roster_ = roster;
                   round_watch_.follow(roster, pipeline_.config().forward.every);
                   daemon_events_.note_roster(roster);
                   pipeline_.journal().flush();
                   // The roster comes after the rings. With those mapped, the worker has most of
                   // the address space that it needs, and so reports that it is ready.
                   if (!std::exchange(is_ready_, true)) supervisor_.send(pack(Report(Ready())));
                 },
                 [&](const Reply& reply) { control_.answer(reply.id, {reply.status, reply.text}); },
                 [&](const Reconfigure& order) { reconfigure(order.pipeline); },
                 [&](const Stop&) { begin_stop(); }, [](const Setup&) {}},
        unpack<Order>(message->bytes));
  }
  if (supervisor_.closed()) return begin_stop();
  supervisor_watch_.when_readable();
  if (supervisor_.has_unsent()) supervisor_watch_.when_writable();
}

void Worker::on_doorbell() {
  if (stop_by_ != 0ns) return;
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  doorbell_watch_.when_readable();
  // Asked first, since a host that ends its round from here on will ring again.
  const bool expects_more = round_watch_.expects_more();
  in_doorbell_ = true;
  pipeline_.drain_rings();
  do_housekeeping();
  in_doorbell_ = false;
  journal_grew(expects_more);
}

void Worker::journal_grew(bool expects_more) {
  if (forwarder_) forwarder_->journal_grew(expects_more);
  if (receiver_) receiver_->journal_grew();
}

void Worker::do_housekeeping() {
  journal::Journal& journal = pipeline_.journal();
  const Moment now = Moment::now();
  if (const int64_t minute = now.wall / HealthSet::interval;
      std::exchange(health_minute_, minute) != minute && journal.fault().empty()) {
    publish_health(now);
  }
  journal.trim();
  // Only the supervisor can make the directory and the socket again. It then replaces this worker,
  // which puts the journal back as it stops.
  if (state_check_.finds_loss(now.steady))
    supervisor_.send(pack(Report(Request{.verb = Verb::restore_state_dir})));
  if (ldms_) ldms_->do_housekeeping(now.steady);
  if (pipeline::KnownNodes* nodes = pipeline_.known_nodes()) nodes->save_if_changed(now);

  // The timer fires just after the minute at the latest, so that the health sets are on time.
  const Nanos idle = pipeline_.config().collects ? longest_idle_collecting : longest_idle;
  const Nanos wanted =
      std::min<Nanos>(idle, HealthSet::interval - now.wall % HealthSet::interval + 500ms);
  if (const Nanos left = housekeeping_.left();
      left > idle || (left < idle / 2 && wanted > left + 100ms))
    housekeeping_.set(wanted);
}

void Worker::publish_health(Moment now) {
  journal::Journal& journal = pipeline_.journal();
  journal.ledger().expire(now.wall);
  for (HealthSet* set : measure_health()) {
    pipeline_.take(set->sample(), {.delay = pipeline_.config().forward.every, .local = true}, now);
    set->published();
  }
  daemon_events_.note_losses(roster_);
  journal.flush();
  // Measuring made tables with a row for each of thousands of nodes. Their memory is given back.
  if (pipeline_.config().collects) malloc_trim(0);
}

std::vector<HealthSet*> Worker::measure_health() {
  forget_removed_samplers(Moment::now());
  const pipeline::ListenerStatus none;
  return health_.measure(roster_, receiver_ ? receiver_->status() : none,
                         ldms_ ? ldms_->sources() : std::vector<pipeline::SourceStatus>(), fault());
}

std::string Worker::fault() const {
  if (!earlier_failures_.empty() && steady_now() - started_ < 1min) return earlier_failures_;
  if (!Fd(fcntl(doorbell_.get(), F_DUPFD_CLOEXEC, 0)))
    return fmt::format("the worker has used all {} open files of ulimit -n", open_file_limit());
  // A partner that cannot be asked matters only once that makes nodes look silent.
  bool any_silent = false;
  pipeline_.latest().for_each_node([&, now = steady_now()](auto&, const pipeline::Node& node) {
    any_silent = any_silent || node.state(now) == pipeline::Node::State::silent;
  });
  for (const transport::Partner& partner : partners_) {
    if (any_silent && !partner.fault().empty()) return partner.fault();
  }
  return alerter_ ? alerter_->fault() : "";
}

/// The sets of a sampler whose file is gone will never be fresh again.
void Worker::forget_removed_samplers(Moment now) {
  pipeline_.latest().forget_sets(now, [&](const SetInfo& set) {
    // A node's daemon and a collector may run on one machine, and so under one name.
    const bool is_ours = set.producer.run == producer_.run || !pipeline_.config().collects;
    const std::string_view instance = std::string_view(set.name).substr(0, set.name.find('/'));
    return set.producer.name == pipeline_.config().producer && is_ours &&
           !instance.starts_with("tessera_") &&
           std::none_of(roster_.samplers.begin(), roster_.samplers.end(),
                        [&](const SamplerStatus& sampler) { return sampler.name == instance; });
  });
}

void Worker::begin_stop() {
  if (stop_by_ != 0ns) return;
  stop_by_ = steady_now() + time_for_sinks;
  reloading_.cancel();
  control_.stop_accepting();
  pipeline_.journal().restore_if_removed();
  pipeline_.drain_rings();
  if (ldms_) ldms_->finish();
  if (alerter_) alerter_->finish();
  if (receiver_) receiver_->finish();
  pipeline_.journal().settle();
  pipeline_.stores().stop(stop_by_);
  if (pipeline::KnownNodes* nodes = pipeline_.known_nodes()) nodes->save_or_log(Moment::now());
  if (forwarder_) forwarder_->finish();
  // No notice could go out during the syncs above.
  alerts_by_ = std::min(stop_by_, steady_now() + time_for_alerts);
  stopping_.set(0ns);
}

void Worker::continue_stop() {
  const Nanos now = steady_now();
  const bool forwarded = !forwarder_ || forwarder_->finished() || now > stop_by_;
  const bool stored = pipeline_.stores().have_finished();
  const bool alerted = !alerter_ || alerter_->has_finished() || now > alerts_by_;
  if (!forwarded || !alerted || (!stored && now < stop_by_ + time_for_last_commit))
    return stopping_.set(5ms);

  // A removal that was under way when the stop began may have reached the journal since.
  pipeline_.journal().restore_if_removed();
  pipeline_.journal().trim();
  pipeline_.journal().settle();
  if (stored) return loop_.stop();
  log("a store is stuck; the journal keeps its samples");
  _exit(0);  // its thread cannot be joined
}

}  // namespace tessera::worker
