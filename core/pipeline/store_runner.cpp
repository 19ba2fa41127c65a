#include "core/pipeline/store_runner.hpp"

#include <algorithm>
#include <cstdio>

namespace tessera::pipeline {
namespace {

using journal::Cursor;

constexpr Nanos usual_commit_every = 250ms;
constexpr Nanos idle_commit_every = 1min;
/// An idle store wakes this often, or it would look stuck when a sample comes.
constexpr Nanos longest_sleep = 20s;
/// A store keeps what it has prepared until it is closed, so it is closed now and then.
constexpr size_t max_layouts = 4096;

/// Reads the option commit_every (see tessera_store). Past 10 s a store would look stuck.
Nanos commit_interval(const Settings& settings) {
  for (const Setting& setting : settings) {
    if (setting.name == "commit_every")
      return std::clamp<Nanos>(Nanos(setting.number), usual_commit_every, 10s);
  }
  return usual_commit_every;
}

}  // namespace

StoreRunner::StoreRunner(const Library& library, StoreConfig config,
                         journal::SegmentDirectory& segments, Cursor& cursor)
    : library_(library),
      config_(std::move(config)),
      segments_(segments),
      cursor_(cursor),
      reader_(segments, cursor),
      thread_([this] { run(); }) {}

StoreRunner::~StoreRunner() {
  stop(0ns);
  thread_.join();
}

void StoreRunner::stop(Nanos deadline) {
  if (stopping_) return;
  deadline_ = deadline;
  stopping_ = true;
  segments_.wake_readers();
}

void StoreRunner::run() {
  while (true) {
    const bool last_try = stopping_;
    try {
      serve();
      if (stopping_) break;
    } catch (const std::exception& error) {
      cursor_.update([&](Cursor::State& state) { state.fault = error.what(); });
      log_(
          fmt::format("store {}: {}; its samples wait in the journal", config_.name, error.what()));
      segments_.wait({UINT32_MAX, 0}, retries_.next(), stopping_);
    }
    if (last_try) break;
  }
  finished_ = true;
}

void StoreRunner::serve() {
  // A store keeps its cursor under its name. Opening it under the former one also removes what was
  // not committed then.
  const std::optional<std::string> former_name = cursor_.former_name();
  const std::string former_cursor =
      former_name ? StoreInstance(library_, *former_name, config_.settings).cursor() : "";
  const auto state_file = [&](const std::string& name) {
    return fmt::format("{}/{}.state", segments_.path(), name);
  };
  // Most stores keep none, so this may fail.
  if (former_name) std::rename(state_file(*former_name).c_str(), state_file(config_.name).c_str());
  StoreInstance store(library_, config_.name, config_.settings, state_file(config_.name));
  resume(former_cursor.empty() ? store.cursor() : former_cursor);
  if (former_name) {
    // Before any sample, so that both names have one cursor if a crash repeats this.
    store.commit(cursor_.to_text(reader_.position(), cursor_.state().given));
    cursor_.finish_rename();
    log("store {} goes on where store {} stopped", config_.name, *former_name);
  }
  const Nanos commit_every = commit_interval(config_.settings);
  Batch batch{.first_byte = reader_.bytes_read()};
  // The first commit comes at once, and shows whether the store works.
  Nanos last_commit = steady_now() - idle_commit_every;
  while (true) {
    const bool stopping = stopping_;
    const bool caught_up = write(store, batch, steady_now() + usual_commit_every);
    const bool done =
        (stopping && caught_up) || out_of_time() || store.layout_count() > max_layouts;
    const bool moved = reader_.position() != cursor_.state().kept;
    const Nanos commit_at = last_commit + (moved ? commit_every : idle_commit_every);
    if (done || steady_now() >= commit_at) {
      last_commit = steady_now();
      commit(store, batch);
      has_caught_up_ = stopping && caught_up;
      if (done) return;
    } else if (caught_up) {
      segments_.wait(reader_.position(), std::min(commit_at - steady_now(), longest_sleep),
                     stopping_);
    }
  }
}

/// The store's own cursor moved with its data, so it overrules the one saved beside the journal.
void StoreRunner::resume(std::string_view cursor) {
  const std::optional<Cursor::Gap> gap = cursor_.resume(cursor);
  reader_.seek(cursor_.state().kept);
  if (!gap) return;
  const std::string count = gap->is_exact      ? std::to_string(gap->samples)
                            : gap->samples > 0 ? fmt::format("at least {}", gap->samples)
                                               : "an unknown number of";
  const std::string detail =
      fmt::format("was set back, as by a restore, and lacks {} samples that it once held", count);
  cursor_.update([&](Cursor::State& state) { state.detail = detail; });
  log("store {} {}", config_.name, detail);
  // The store's next commit removes all trace of the gap.
  cursor_.save();
}

bool StoreRunner::write(StoreInstance& store, Batch& batch, Nanos until) {
  const Nanos start = steady_now();
  Nanos now = start;
  Nanos reported = start;
  codec::Entry entry;
  while (now < until && (entry = reader_.next())) {
    try {
      if (entry.sample != nullptr) {
        store.write(*entry.sample);
        ++batch.written;
      }
    } catch (const Rejected& cause) {
      ++batch.rejected;
      batch.rejection =
          fmt::format("rejected {}: {}", entry.sample->set->schema->name, cause.what());
    }
    now = steady_now();
    if (now - reported > 10ms) {
      reader_.report();
      reported = now;
    }
  }
  reader_.report();
  batch.busy += now - start;
  return !entry;
}

void StoreRunner::commit(StoreInstance& store, Batch& batch) {
  const Nanos start = steady_now();
  const uint64_t given = cursor_.state().given + batch.written + batch.rejected;
  store.commit(cursor_.to_text(reader_.position(), given));
  batch.busy += steady_now() - start;
  const auto bytes = static_cast<double>(reader_.bytes_read() - batch.first_byte);
  const double bytes_a_second = bytes / std::max(to_seconds(batch.busy), 1e-3);

  const StoreHealth health = store.health();
  const uint64_t refused = std::min(health.rejected, batch.written);

  bool recovered = false;
  cursor_.update([&](Cursor::State& state) {
    state.kept = std::max(state.kept, reader_.position());
    state.given = given;
    state.delivered += batch.written - refused;
    state.rejected += batch.rejected + refused;
    state.problem = health.problem;
    state.full_in = health.full_in;
    state.holds = health.holds;
    state.evicted += health.evicted;
    if (batch.rejected > 0) {
      state.detail = batch.rejection;
      state.last_loss = wall_now();
    }
    if (bytes > 0) {
      const double blended = (static_cast<double>(state.comfortable_lag) + bytes_a_second) / 2;
      state.comfortable_lag =
          std::clamp<uint64_t>(static_cast<uint64_t>(blended), 4 << 10, 8 << 20);
    }
    recovered = !std::exchange(state.fault, "").empty();
  });
  retries_.reset();
  if (recovered) log_(fmt::format("store {} works again", config_.name));
  if (batch.rejected > 0) log_(fmt::format("store {} {}", config_.name, batch.rejection));
  batch = {.first_byte = reader_.bytes_read()};
}

}  // namespace tessera::pipeline
