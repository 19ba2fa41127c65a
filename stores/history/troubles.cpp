#include "stores/history/troubles.hpp"

#include <utility>

#include "core/base/format.hpp"

namespace tessera::history {
namespace {

constexpr size_t most_warnings = 16;

}  // namespace

Troubles::FileState Troubles::state_of(const std::string& name) const {
  struct stat status{};
  if (stat((directory_ + "/" + name).c_str(), &status) != 0) return {};
  // The time of the last change of any kind, since new rights can mend a file too.
  return {status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void Troubles::add(const std::string& subject, const std::string& text, Nanos lasting) {
  keep(subject, {text, steady_now() + lasting});
}

void Troubles::add_of_file(const std::string& name, const std::string& text) {
  keep(name, {text, Nanos::max(), state_of(name)});
}

void Troubles::keep(const std::string& subject, Trouble trouble) {
  const std::string text = trouble.text;
  std::unique_lock lock(mutex_);
  const bool is_new = troubles_.insert_or_assign(subject, std::move(trouble)).second;
  lock.unlock();
  if (is_new) warn(text);
}

void Troubles::warn(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (warnings_.size() < most_warnings) warnings_.push_back(text);
}

std::vector<std::string> Troubles::take_changed_files() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, trouble] : troubles_) {
    if (trouble.file && trouble.file != state_of(name)) names.push_back(name);
  }
  for (const std::string& name : names) troubles_.erase(name);
  return names;
}

std::string Troubles::summary() {
  const std::lock_guard lock(mutex_);
  std::erase_if(troubles_, [](const auto& entry) { return entry.second.until < steady_now(); });
  if (troubles_.empty()) return "";
  const std::string& first = troubles_.begin()->second.text;
  return troubles_.size() == 1 ? first
                               : fmt::format("{} (and {} more)", first, troubles_.size() - 1);
}

std::vector<std::string> Troubles::take_warnings() {
  const std::lock_guard lock(mutex_);
  return std::exchange(warnings_, {});
}

}  // namespace tessera::history
