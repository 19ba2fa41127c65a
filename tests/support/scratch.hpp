// Where tests find the build, and where they keep their own files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::test {

std::string source_path(const std::string& relative);
std::string build_path(const std::string& relative);

/// Such as shared_path("nodes"), in the reference folder beside the checkout or in
/// $TESSERA_SHARED. Nothing if it is absent, and then the test is skipped.
std::optional<std::string> shared_path(const std::string& relative);
constexpr const char* no_shared = "there is no reference folder ../shared";

/// The trees of real machines that hold `file`, such as "proc/stat". None without the folder.
std::vector<std::string> real_trees_with(const std::string& file);

std::string slurp(const std::string& path);

/// A temporary directory, removed with all in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& relative) const { return path_ + "/" + relative; }

  /// Makes the file and its directories, or rewrites it in place, as the kernel's files change.
  void write(const std::string& relative, std::string_view content) const;
  /// Puts a new file in its place at once, so that a running reader never sees half of it.
  void replace(const std::string& relative, std::string_view content) const;
  void link(const std::string& relative, const std::string& target) const;
  void remove(const std::string& relative) const;

 private:
  std::string path_;
};

}  // namespace tessera::test
