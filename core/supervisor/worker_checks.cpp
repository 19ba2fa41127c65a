#include "core/supervisor/worker_checks.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <map>

#include <tessera/fd.hpp>

#include "core/base/companion.hpp"
#include "core/base/error.hpp"
#include "core/base/pack.hpp"
#include "core/plugin/store_instance.hpp"
#include "core/supervisor/privileges.hpp"

namespace tessera {
namespace {

namespace fs = std::filesystem;

struct Question {
  std::vector<StoreConfig> stores;
  std::vector<std::string> command;
  std::string state_dir;
  std::string user;
  std::vector<StoreConfig> running;  ///< These are taken as they are.
};

Question question_for(const Config& config) {
  return {config.pipeline.stores, config.pipeline.alerts.command, config.process.state_dir,
          geteuid() == 0 ? config.process.user : ""};
}

/// Empty if the store has none.
std::string path_of(const StoreConfig& store) {
  const auto setting = std::ranges::find(store.settings, "path", &Setting::name);
  return setting == store.settings.end() || setting->texts.empty() ? "" : setting->texts[0];
}

/// Stores may share a directory, but a database has one writer at a time.
void check_sharing(const std::vector<StoreConfig>& stores) {
  std::map<fs::path, const StoreConfig*> users;
  for (const StoreConfig& store : stores) {
    std::error_code error;
    const fs::path path = fs::weakly_canonical(path_of(store), error);
    if (path_of(store).empty() || error) continue;
    const StoreConfig& first = *users.emplace(path, &store).first->second;
    if (&first != &store && (first.plugin == "sqlite" || store.plugin == "sqlite")) {
      fail<UsageError>("stores {} and {} would both write {}: give each its own path", first.name,
                       store.name, path.string());
    }
  }
}

/// What is missing of the path must be possible to make.
void require_writable(fs::path path, const std::string& user) {
  while (access(path.c_str(), W_OK) != 0) {
    if (errno != ENOENT || !path.has_relative_path())
      throw_errno(fmt::format("user {} cannot write {}", user, path.string()));
    path = path.parent_path();
  }
}

/// `user` is empty if it is not known who will run the store.
void check(const StoreConfig& store, const Library& library, const std::string& user) try {
  const bool is_database = store.plugin == "sqlite";
  if (!user.empty() && (is_database || store.plugin == "csv" || store.plugin == "history")) {
    require_writable(path_of(store), user);
    // SQLite keeps its log beside the database.
    std::error_code unused;
    if (is_database)
      require_writable(fs::weakly_canonical(path_of(store), unused).parent_path(), user);
  }
  check_store(library, store.name, store.settings);
} catch (const std::exception& cause) {
  fail<UsageError>("store {}: {}", store.name, cause.what());
}

/// A file or directory that a store must write. The daemon opens state_dir to the user only when it
/// starts, so what is inside is reached by descriptor.
struct Place {
  std::string store;
  std::string path;
  Fd descriptor;
};

/// The nearest that exists below state_dir, and for a database its directory too.
std::list<Place> places_of(const StoreConfig& store, const std::string& state_dir) {
  std::list<Place> places;
  for (fs::path path = path_of(store); path.native().size() > state_dir.size();
       path = path.parent_path()) {
    Fd existing(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!existing) continue;
    places.push_back({store.name, path, std::move(existing)});
    if (store.plugin != "sqlite" || path != path_of(store)) break;
  }
  return places;
}

void check(const Question& question) {
  const std::string& user = question.user;
  check_sharing(question.stores);
  // The user may not be able to read the plugins, so they are loaded first.
  std::list<std::pair<const StoreConfig&, Library>> elsewhere;
  std::list<Place> in_state_dir;
  for (const StoreConfig& store : question.stores) {
    if (std::ranges::count(question.running, store) > 0) continue;
    if (path_of(store).starts_with(question.state_dir + "/")) {
      check(store, Library(store.path), "");
      if (!user.empty())
        in_state_dir.splice(in_state_dir.end(), places_of(store, question.state_dir));
    } else {
      elsewhere.emplace_back(store, store.path);
    }
  }
  const std::vector<std::string>& command = question.command;
  if (!in_state_dir.empty() || !elsewhere.empty() || !command.empty()) drop_privileges(user);
  for (const auto& [store, path, existing] : in_state_dir) {
    if (access(fmt::format("/proc/self/fd/{}", existing.get()).c_str(), W_OK) != 0) {
      fail<UsageError>("store {}: user {} cannot write {}: {}", store, user, path,
                       std::generic_category().message(errno));
    }
  }
  for (const auto& [store, library] : elsewhere) check(store, library, user);
  if (!user.empty() && !command.empty() && access(command[0].c_str(), X_OK) != 0)
    fail<UsageError>("alerts.command: user {} may not run {}", user, command[0]);
}

}  // namespace

void check_for_worker(const Config& config) {
  check(question_for(config));
}

void check_changes_for_worker(const Config& config, const Config& running) {
  Question question = question_for(config);
  question.running = running.pipeline.stores;
  if (question.command == running.pipeline.alerts.command) question.command.clear();
  if (question.stores == question.running && question.command.empty()) return;
  const auto [answer, ending] = ask_companion("tessera-worker", {"--check"}, pack(question));
  if (!answer) fail("the check of the stores {}", ending.empty() ? "hangs" : ending);
  if (const auto cause = unpack<std::optional<std::string>>(*answer)) throw UsageError(*cause);
}

void answer_worker_check() {
  std::optional<std::string> cause;
  try {
    check(unpack<Question>(read_question().value_or("")));
  } catch (const std::exception& error) {
    cause = error.what();
  }
  give_answer(pack(cause));
}

}  // namespace tessera
