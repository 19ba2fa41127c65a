#include "tests/support/scratch.hpp"

#include <cstdlib>
#include <filesystem>

#include "core/base/files.hpp"

namespace tessera::test {

namespace fs = std::filesystem;

std::string source_path(const std::string& relative) {
  return SOURCE_DIR "/" + relative;
}

std::string build_path(const std::string& relative) {
  return BUILD_DIR "/" + relative;
}

std::optional<std::string> shared_path(const std::string& relative) {
  const char* chosen = getenv("TESSERA_SHARED");
  std::string path = (chosen != nullptr ? chosen : source_path("../shared")) + "/" + relative;
  return path_exists(path) ? std::optional(std::move(path)) : std::nullopt;
}

std::vector<std::string> real_trees_with(const std::string& file) {
  std::vector<std::string> trees;
  if (const auto nodes = shared_path("nodes")) {
    for (const std::string& name : list_directory(*nodes)) {
      if (path_exists(*nodes + "/" + name + "/" + file)) trees.push_back(*nodes + "/" + name);
    }
    if (trees.empty()) throw std::runtime_error("no tree in " + *nodes + " has " + file);
  }
  return trees;
}

std::string slurp(const std::string& path) {
  return read_file(path, size_t{1} << 30);
}

Scratch::Scratch() : path_(fs::temp_directory_path() / "tessera-test.XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw_errno("cannot make " + path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void Scratch::write(const std::string& relative, std::string_view content) const {
  const std::string file = *this / relative;
  make_directories(parent_of(file));
  write_at(open_file(file, O_WRONLY | O_CREAT | O_TRUNC, 0644).get(), content, 0, file);
}

void Scratch::replace(const std::string& relative, std::string_view content) const {
  write(relative + "~", content);
  fs::rename(*this / (relative + "~"), *this / relative);
}

void Scratch::link(const std::string& relative, const std::string& target) const {
  make_directories(parent_of(*this / relative));
  fs::create_symlink(target, *this / relative);
}

void Scratch::remove(const std::string& relative) const {
  fs::remove_all(*this / relative);
}

}  // namespace tessera::test
