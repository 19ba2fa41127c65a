// A sampler's files. A fault in one makes only its own values absent, and is logged once.
#pragma once

#include <optional>
#include <set>
#include <string>

#include <tessera/context.hpp>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {

/// Remembers an instance's warnings, so that each is logged once. It outlives the SourceFiles,
/// which are made again whenever devices change.
class WarningLog {
 public:
  explicit WarningLog(Context context) : context_(context) {}

  /// Logs the message, unless one with this key was logged before.
  void once(const std::string& key, const std::string& message);
  void once(const std::string& message) { once(message, message); }

 private:
  Context context_;
  std::set<std::string> keys_;
};

/// One of a sampler's files. While a fault persists, reading allocates and opens nothing.
class SourceFile {
 public:
  /// A file of the kernel. It may be missing or unsupported without a warning, since kernels and
  /// drivers differ.
  SourceFile(WarningLog& warnings, std::string path, Hold hold = Hold::always)
      : warnings_(&warnings), file_(std::move(path), KernelFile::max_bytes, {hold}) {}

  /// A small file that the configuration names, and that should therefore exist. Since it may be
  /// private, the log quotes it only if every user may read it.
  static SourceFile named_by_site(WarningLog& warnings, std::string path);

  /// The content without the blanks around it, valid until the next read. A site's file that
  /// ended with a newline last time, and does not now, is taken to be half written.
  std::optional<std::string_view> text();

  /// Reads the file, and calls visit() with each line that is not empty. An empty file is logged.
  template <class Visit>
  void for_each_line(Visit visit) {
    auto content = text();
    if (content && content->empty()) reject("", "lines of figures");
    while (content && !content->empty()) {
      if (const std::string_view line = trimmed(take_line(*content)); !line.empty()) visit(line);
    }
  }

  /// The content, if that is one number.
  template <class Number = uint64_t>
  std::optional<Number> number() {
    const auto content = text();
    return content ? number_in<Number>(*content) : std::nullopt;
  }

  /// `word`, a part of the content, as a number.
  template <class Number = uint64_t>
  std::optional<Number> number_in(std::string_view word) {
    const auto parsed = to_number<Number>(word);
    if (!parsed) reject(word, "a number");
    return parsed;
  }

  /// Logs that the file holds `found` instead of `wanted`. Only the first call for a file logs.
  void reject(std::string_view found, std::string_view wanted);

  /// The whole content of a sampler's only file. Throws as KernelFile::read() does.
  std::string_view read() { return file_.read(); }
  /// The same, line by line.
  template <class Visit>
  void read_lines(Visit visit) {
    file_.read_lines(visit);
  }

  /// Whether the last read found that this kernel does not offer the file.
  bool unsupported() const { return error() == ENOENT || error() == EOPNOTSUPP; }
  int error() const { return file_.error(); }
  const std::string& path() const { return file_.path(); }

 private:
  WarningLog* warnings_;
  KernelFile file_;
  bool expected_ = false;
  bool failed_before_ = false;
  bool rejected_before_ = false;
  bool ended_line_ = false;
};

/// A name or label, read once and trimmed. Empty if the file cannot be read.
std::string read_name(const std::string& path);

}  // namespace tessera::samplers
