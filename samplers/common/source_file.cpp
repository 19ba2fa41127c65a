#include "samplers/common/source_file.hpp"

namespace tessera::samplers {

void WarningLog::once(const std::string& key, const std::string& message) {
  // The set is bounded, since new paths can keep appearing, as those of Lustre's mounts do.
  constexpr size_t most_keys = 16'384;
  if (keys_.size() >= most_keys) keys_.clear();
  if (keys_.insert(key).second) context_.warn(message);
}

SourceFile SourceFile::named_by_site(WarningLog& warnings, std::string path) {
  SourceFile source(warnings, "");
  source.file_ = KernelFile(std::move(path), 64 << 10, {Hold::if_harmless, true});
  source.expected_ = true;
  return source;
}

std::optional<std::string_view> SourceFile::text() {
  if (const auto content = file_.poll()) {
    if (expected_ && file_.is_ordinary() && !content->empty()) {
      const bool ended_before = std::exchange(ended_line_, content->ends_with('\n'));
      if (ended_before && !ended_line_) return std::nullopt;
    }
    return trimmed(*content);
  }
  if ((expected_ || !unsupported()) && !std::exchange(failed_before_, true)) {
    warnings_->once("cannot read " + path() + ": " + error_text(error()));
  }
  return std::nullopt;
}

void SourceFile::reject(std::string_view found, std::string_view wanted) {
  if (std::exchange(rejected_before_, true)) return;
  if (expected_ && !file_.is_public()) {
    return warnings_->once(path(), path() + " does not hold " + std::string(wanted));
  }
  constexpr size_t most_shown = 48;
  std::string shown;
  for (const char letter : found.substr(0, most_shown)) {
    shown += letter == '\0' ? std::string("\\x00") : std::string(1, letter);
  }
  if (found.size() > most_shown) shown += "...";
  // Where a driver says "N/A (no PMA)", it does so in every file of the directory.
  const bool general = !expected_ && found.starts_with("N/A");
  warnings_->once(general ? path().substr(0, path().rfind('/')) : path(),
                  path() + " holds '" + shown + "' in the place of " + std::string(wanted) +
                      (general ? "; others like it in that directory are not logged" : ""));
}

std::string read_name(const std::string& path) {
  KernelFile file(path, 128);
  const std::string_view name = trimmed(file.try_read().value_or(""));
  return std::string(name.substr(0, name.find('\0')));
}

}  // namespace tessera::samplers
