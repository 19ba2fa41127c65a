// The remote_write store. It keeps no cursor: the daemon moves its own after each commit().
#include <utility>

#include <tessera/store.hpp>

#include "core/base/error.hpp"
#include "core/base/units.hpp"
#include "stores/remote_write/progress.hpp"

namespace tessera::remote_write {
namespace {

/// Prometheus 3 refuses a sample that is further ahead. Older releases take it, and then refuse the
/// samples of every other node as too old.
constexpr Nanos furthest_ahead = 10min;
constexpr Nanos unused_set_is_kept_for = 24h;

class RemoteWriteStore {
 public:
  /// Null for a schema that is not sent.
  using Layout = std::shared_ptr<const SeriesLayout>;

  static PluginInfo info() {
    return {.name = "remote_write",
            .summary = "VictoriaMetrics, Prometheus or another receiver of remote write",
            .options = Settings::options()};
  }

  static void check(Context context) { const Settings settings(context); }

  explicit RemoteWriteStore(Context context)
      : context_(context),
        settings_(context),
        server_(settings_),
        claim_(context.instance(), settings_),
        progress_(claim_.progress()) {
    flush();
  }

  const std::string& cursor() const { return no_cursor_; }

  Layout& prepare(const Schema& schema) {
    // Events and records are no metrics: each of their texts would be a series of its own.
    const bool is_sporadic = schema.note("sporadic") == "1";
    if (is_sporadic || !settings_.sends(schema.name)) return layouts_.emplace_back();
    return layouts_.emplace_back(std::make_shared<SeriesLayout>(schema, progress_.name_owners));
  }

  void write(const Layout& layout, const tessera_sample& sample) {
    if (!layout) return;
    const std::string key = std::string(sample.producer) + '\0' + sample.set;
    std::string identity = fmt::format("{} {} {}", sample.epoch, sample.seq, key);
    if (progress_.uncommitted.contains(identity)) {
      ++written_;
      return;
    }
    check_time(sample);
    Progress::Set& set = progress_.sets[key];
    set.last_used = steady_now();
    progress_.queue.add(set.stream.encode(layout, sample));
    progress_.uncommitted.insert(std::move(identity));
    ++written_;
    is_past_repeats_ = true;
    if (progress_.queue.is_full()) flush();
  }

  void commit(std::string_view /*cursor*/) {
    flush();
    if (is_past_repeats_) progress_.uncommitted.clear();
    forget_unused_sets();
  }

  StoreHealth health() {
    // The daemon subtracts the refusals from this commit's samples, so no more are reported than
    // were written. Those from before a fault wait until their samples are written again.
    const uint64_t refused = std::min(progress_.queue.refused() - progress_.reported_refusals,
                                      std::exchange(written_, 0));
    progress_.reported_refusals += refused;
    return {.problem = progress_.queue.problem(), .rejected = refused};
  }

 private:
  void flush() {
    const uint64_t refused = progress_.queue.refused();
    progress_.queue.flush(server_);
    if (progress_.queue.refused() > refused) context_.warn(progress_.queue.problem());
  }

  /// VictoriaMetrics drops what is outside its retention, and answers as if it had kept it.
  void check_time(const tessera_sample& sample) const {
    const Nanos time(sample.time_ns);
    const auto fits = [&](Nanos now) {
      return time <= now + furthest_ahead && time >= now - settings_.max_age;
    };
    const Nanos now = server_.now();
    if (fits(now)) return;
    // The server's clock may be the wrong one, and then the samples should wait.
    if (std::chrono::abs(now - wall_now()) > furthest_ahead && fits(wall_now())) {
      fail("{}: its clock says {}, and this machine's {}", settings_.shown_url(), format_time(now),
           format_time(wall_now()));
    }
    fail<Rejected>("a sample of {} is dated {}, which is {}", sample.producer, format_time(time),
                   time > now ? "in the future" : "older than max_age");
  }

  void forget_unused_sets() {
    const Nanos now = steady_now();
    if (now < progress_.next_sweep) return;
    progress_.next_sweep = now + 1h;
    std::erase_if(progress_.sets, [&](const auto& entry) {
      return now - entry.second.last_used > unused_set_is_kept_for;
    });
  }

  const std::string no_cursor_;
  Context context_;
  Settings settings_;
  Server server_;
  ProgressClaim claim_;
  Progress& progress_;
  std::deque<Layout> layouts_;
  uint64_t written_ = 0;  ///< Since the last call of health(), with repeats.
  /// Repeats come first, and a commit can fall among them.
  bool is_past_repeats_ = false;
};

}  // namespace
}  // namespace tessera::remote_write

TESSERA_STORE(tessera::remote_write::RemoteWriteStore)
