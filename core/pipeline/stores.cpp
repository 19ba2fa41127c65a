#include "core/pipeline/stores.hpp"

#include <algorithm>

#include "core/base/pack.hpp"

namespace tessera::pipeline {
namespace {

uint32_t destination_of(const StoreConfig& store) {
  return journal::checksum(pack(store.plugin) + pack(store.settings));
}

}  // namespace

void load_libraries(const std::vector<StoreConfig>& stores, StoreLibraries& libraries) {
  for (const StoreConfig& store : stores) libraries.try_emplace(store.path, store.path);
}

Stores::Stores(journal::Journal& journal, StoreLibraries libraries, std::vector<StoreConfig> wanted)
    : journal_(journal), libraries_(std::move(libraries)), wanted_(std::move(wanted)) {
  advance();
}

void Stores::reconfigure(std::vector<StoreConfig> wanted, Nanos deadline) {
  load_libraries(wanted, libraries_);
  wanted_ = std::move(wanted);
  // From now on the journal keeps their samples.
  for (const StoreConfig& store : wanted_) journal_.cursor(store.name);
  for (StoreRunner& runner : runners_) {
    if (std::ranges::count(wanted_, runner.config()) == 0) runner.stop(deadline);
  }
}

bool Stores::advance() {
  runners_.remove_if([&](const StoreRunner& runner) {
    if (!runner.finished()) return false;
    const std::string& name = runner.config().name;
    const bool is_removed =
        std::ranges::count(wanted_, name, &StoreConfig::name) == 0 &&
        std::ranges::count(wanted_, destination_of(runner.config()), destination_of) == 0;
    if (is_removed && !runner.has_caught_up()) {
      log("store {} is removed, and had not taken the journal's last {} entries", name,
          journal_.segments().after(journal_.cursor(name).state().kept).entries);
    }
    return true;
  });
  if (std::ranges::any_of(runners_, &StoreRunner::is_stopping)) return false;
  journal_.remove_cursors([&](const std::string& sink) {
    return sink != journal::forward_sink &&
           std::ranges::count(wanted_, sink, &StoreConfig::name) == 0;
  });
  for (const StoreConfig& store : wanted_) {
    if (std::ranges::count(runners_, store, &StoreRunner::config) > 0) continue;
    journal_.assign_destination(store.name, destination_of(store));
    runners_.emplace_back(libraries_.at(store.path), store, journal_.segments(),
                          journal_.cursor(store.name));
  }
  return true;
}

void Stores::stop(Nanos deadline) {
  for (StoreRunner& runner : runners_) runner.stop(deadline);
}

bool Stores::have_finished() const {
  return std::ranges::all_of(runners_, &StoreRunner::finished);
}

}  // namespace tessera::pipeline
