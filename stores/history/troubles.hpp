#pragma once

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace tessera::history {

/// What an administrator must see to. One thread finds it, and another reports it.
class Troubles {
 public:
  explicit Troubles(std::string directory) : directory_(std::move(directory)) {}

  /// It takes the place of any other with this subject, and is logged if there was none.
  void add(const std::string& subject, const std::string& text, Nanos lasting);
  /// It lasts until that file of the store changes or goes.
  void add_of_file(const std::string& name, const std::string& text);
  /// Only for the log.
  void warn(const std::string& text);

  /// Ends the troubles of the files that have changed, and returns those.
  std::vector<std::string> take_changed_files();

  /// Empty if there is none.
  std::string summary();
  std::vector<std::string> take_warnings();

 private:
  using FileState = std::tuple<ino_t, time_t, long>;
  struct Trouble {
    std::string text;
    Nanos until;
    std::optional<FileState> file;
  };

  FileState state_of(const std::string& name) const;
  void keep(const std::string& subject, Trouble trouble);

  const std::string directory_;
  std::mutex mutex_;
  std::map<std::string, Trouble> troubles_;
  std::vector<std::string> warnings_;
};

}  // namespace tessera::history
