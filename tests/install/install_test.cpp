// Follows docs/plugins.md as a reader would: its own listings and commands, against an installed
// tree that is not where it was installed for.
#include <sys/statvfs.h>

#include <filesystem>

#include "core/base/files.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

namespace fs = std::filesystem;

/// The content of the guide's first fenced block after `words`.
std::string block_after(const std::string& words) {
  const std::string guide = slurp(source_path("docs/plugins.md"));
  const size_t fence = guide.find("\n```", guide.find(words));
  INFO("the guide has no block after: " << words);
  REQUIRE(fence != std::string::npos);
  const size_t start = guide.find('\n', fence + 1) + 1;
  return guide.substr(start, guide.find("```\n", start) - start);
}

std::string listing_of(const std::string& example) {
  return block_after("(../examples/" + example + ")");
}

struct Installed {
  Installed() {
    const Outcome outcome = run({CMAKE_PROGRAM, "--install", build_path(""), "--component",
                                 "development", "--prefix", "/opt/tessera"},
                                {"DESTDIR=" + folder / "stage"});
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    fs::rename(folder / "stage/opt/tessera", prefix);
    folder.link("bin/cmake", CMAKE_PROGRAM);
    folder.link("bin/tessera", build_path("bin/tessera"));
  }

  /// Runs commands in the folder, with the umask of a user who shares files with a group.
  std::string shell(const std::string& commands) const {
    const std::string start = "umask 002; cd \"$0\"; PATH=$0/bin:$PATH; cc() { $CC \"$@\"; }\n";
    const Outcome outcome =
        Process({"sh", "-ec", start + commands, folder.path()},
                {"CC=" C_COMPILER, "CXX=" CXX_COMPILER, "CMAKE_PREFIX_PATH=" + prefix,
                 "PKG_CONFIG_PATH=" + prefix + "/share/pkgconfig"})
            .wait(150s);
    INFO(commands << outcome.out << outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }

  Scratch folder;
  std::string prefix = folder / "moved";
};

TEST_CASE("the guide's listings are the files in examples") {
  int files = 0;
  for (const char* example : {"diskfree", "openfiles"}) {
    for (const auto& entry : fs::directory_iterator(source_path("examples/") + example)) {
      if (!entry.is_regular_file() || entry.path().extension() == ".so") continue;
      CHECK(listing_of(example / entry.path().filename()) == slurp(entry.path()));
      ++files;
    }
  }
  CHECK(files == 3);
}

TEST_CASE_METHOD(Installed, "the C++ example builds through find_package, runs and installs") {
  folder.write("diskfree.cpp", listing_of("diskfree/diskfree.cpp"));
  folder.write("CMakeLists.txt", listing_of("diskfree/CMakeLists.txt"));
  CHECK_THAT(shell(block_after("Build it, and take a sample")), has_text("available"));
  CHECK_THAT(slurp(folder / "build/CMakeCache.txt"), has_text("Tessera_DIR:PATH=" + prefix));

  shell("cmake --install build");
  const Outcome outcome =
      run_tessera({"sample", prefix + "/" PLUGIN_DIR "/diskfree.so", "paths=/bin,/gone", "--root",
                   folder.path(), "--format=json"});
  const Json::Value rows = parse_json(outcome.out)["rows"];
  struct statvfs space{};
  REQUIRE(statvfs(folder.path().c_str(), &space) == 0);
  CHECK(rows["/bin"]["size"].asUInt64() == space.f_blocks * space.f_frsize);
  CHECK(rows["/gone"] == parse_json(R"({"size": null, "available": null})"));
}

TEST_CASE_METHOD(Installed, "the C example builds through pkg-config, and runs") {
  folder.write("openfiles.c", listing_of("openfiles/openfiles.c"));
  CHECK_THAT(shell(block_after("Build it with pkg-config")), has_text("handles"));
  const std::string plugins = shell("printf %s \"$(pkg-config --variable=plugindir tessera)\"");
  CHECK(fs::path(plugins).lexically_normal() == prefix + "/" PLUGIN_DIR);

  const Words sample = {"sample", folder / "openfiles.so", "--root", folder.path(),
                        "--format=json"};
  CHECK_THAT(run_tessera(sample).err, has_text("file-nr: No such file or directory"));
  folder.write("proc/sys/fs/file-nr", "1824\t0\t9223372036854775807\n");
  CHECK(parse_json(run_tessera(sample).out)["values"]["handles"].asInt() == 1824);
}

TEST_CASE_METHOD(Installed, "find_package serves a project that has no C++") {
  folder.write("openfiles.c", listing_of("openfiles/openfiles.c"));
  folder.write("CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.20)\n"
               "project(openfiles LANGUAGES C)\n"
               "find_package(Tessera REQUIRED)\n"
               "add_library(openfiles MODULE openfiles.c)\n"
               "target_link_libraries(openfiles PRIVATE Tessera::plugin)\n");
  shell("cmake -S . -B build && cmake --build build");
  CHECK(path_exists(folder / "build/libopenfiles.so"));
}

}  // namespace
}  // namespace tessera::test
