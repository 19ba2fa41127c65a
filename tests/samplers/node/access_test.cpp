// What the samplers hold open, what they refuse to open, and what they say when they may not.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <bit>
#include <filesystem>
#include <future>

#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

namespace fs = std::filesystem;

/// What this process has open in a directory, or below it.
Words held_under(const std::string& directory) {
  Words held;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    const std::string target = fs::read_symlink(entry.path(), ignored);
    if (target.starts_with(fs::canonical(directory).string())) held.push_back(target);
  }
  return held;
}

TEST_CASE("lustre holds nothing between samples, so that its modules can be unloaded") {
  const Scratch root;
  root.write("sys/kernel/debug/lustre/llite/scratch-ffff01/stats", "open 1 samples [regs]\n");
  SamplerRig rig("lustre", root.path());
  for (int round = 0; round < 2; ++round) {
    CHECK(rig.sample()("scratch", "open_count") == 1);
    CHECK(held_under(root.path()).empty());
  }
}

TEST_CASE("file keeps no file system busy") {
  const Scratch root;
  write_files(root, "site", {{"a/level", "1"}, {"plain", "2"}});
  SamplerRig rig("file", root.path(), {"files=/site/*/level,/site/plain"});
  for (int round = 0; round < 2; ++round) {
    CHECK(rig.sample()("a_level") == 1);
    CHECK(held_under(root.path()).empty());
  }
}

/// Simulates lockdown for the calling thread: opening a sampler's file, but no directory, gives
/// EPERM. False if this kernel has no seccomp.
bool lock_down() {
  constexpr size_t flags_offset = offsetof(seccomp_data, args) + 2 * sizeof(uint64_t) +
                                  (std::endian::native == std::endian::big ? 4 : 0);
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 4),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, flags_offset),
                         BPF_STMT(BPF_ALU | BPF_AND | BPF_K, O_NONBLOCK | O_DIRECTORY),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, O_NONBLOCK, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(steps), steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST_CASE("under kernel lockdown, lustre does not ask for root or a debugfs") {
  const Scratch root;
  root.write("sys/kernel/debug/lustre/llite/scratch-ffff01/stats", "open 1 samples [regs]\n");
  SamplerRig rig("lustre", root.path());
  const auto cause_of_refusal = [&]() -> std::optional<std::string> {
    if (!lock_down()) return std::nullopt;
    try {
      rig.sample();
    } catch (const Unavailable& refusal) {
      return refusal.what();
    }
    return "";
  };
  const auto cause = std::async(std::launch::async, cause_of_refusal).get();
  if (!cause) SKIP_TEST("this kernel has no seccomp filters");
  CHECK_THAT(*cause, has_text("stats: Operation not permitted; kernel lockdown"));
  CHECK_THAT(*cause, !has_text("needs"));
}

/// A tree with root's private files, and a folder in which a user makes links.
struct SharedFolder : Scratch {
  static constexpr uid_t user = 1500;

  SharedFolder() {
    write("private/secret", "4711 password\n");
    write("private/job", "JOB_ID=4711\n");
    write("home/good", "1\n");
  }

  bool give(const std::string& relative, uid_t owner = user) const {
    return geteuid() == 0 && lchown((*this / relative).c_str(), owner, owner) == 0;
  }

  void plant(const std::string& relative, const std::string& target) const {
    remove(relative);
    link(relative, target);
    REQUIRE(give(relative));
  }
};

constexpr const char* no_chown = "only root can make another user's links";

TEST_CASE_METHOD(SharedFolder, "file follows a user's link only to a file of that user") {
  if (!give("home")) SKIP_TEST(no_chown);
  const CapturedLog log;
  write("home/sub/secret", "2\n");
  SamplerRig rig("file", path(), {"files=/home/good,/home/sub/secret"});
  REQUIRE(rig.sample()("secret") == 2);

  SECTION("as the file") {
    plant("home/sub/secret", *this / "private/secret");
  }
  SECTION("as a directory") {
    plant("home/sub", "../private");
  }
  SECTION("behind a link of root's") {
    remove("home/sub");
    link("home/sub", "next");
    plant("home/next", "../private");
  }
  SECTION("before a link of root's") {
    link("shortcut", "private/secret");
    plant("home/sub/secret", "../../shortcut");
  }
  SECTION("to another user's file") {
    REQUIRE(give("private/secret", user + 1));
    plant("home/sub/secret", "../../private/secret");
  }
  const Reading reading = rig.sample();
  CHECK(reading("secret") == absent);
  CHECK(metric_of(reading, "secret").unit.empty());
  CHECK(reading("good") == 1);
  check_steady(rig, Opens::each_round);
  CHECK(log.lines() == 1);
  CHECK_THAT(log.text(), has_text("home/sub/secret: a user's link on its path"));

  REQUIRE(give("private/secret"));
  CHECK(rig.sample()("secret") == 4711);
}

TEST_CASE_METHOD(SharedFolder, "a pattern publishes no name that a user's link reveals") {
  if (!give("home")) SKIP_TEST(no_chown);
  write("home/a/level", "3\n");
  plant("home/b", "../private");
  const CapturedLog log;
  const Reading reading = SamplerRig("file", path(), {"files=/home/*/*"}).sample();
  CHECK(reading.schema().metrics.size() == 1);
  CHECK(reading("a_level") == 3);
  CHECK_THAT(log.text(), has_text("home/b/secret is left out"));
}

TEST_CASE_METHOD(SharedFolder, "jobinfo does not follow a user's link to root's file") {
  if (!give("home")) SKIP_TEST(no_chown);
  plant("home/job", "../private/job");
  SamplerRig rig("jobinfo", "/", {"path=" + *this / "home/job"});
  CHECK_THROWS_WITH(rig.sample(), has_text("a user's link on its path"));
}

TEST_CASE("file follows the links of its own user and of the kernel, but not in circles") {
  const Scratch root;
  root.write("data/deep/value", "7\n");
  root.link("relative", "data//deep/../deep/");
  root.link("absolute", root / "relative/value");
  root.link("circle", "circle");
  const CapturedLog log;
  const Reading reading = SamplerRig("file", "/proc/self/root" + root.path(),
                                     {"files=/absolute,/relative/value,/circle"})
                              .sample();
  CHECK(reading("absolute") == 7);
  CHECK(reading("value") == 7);
  CHECK(reading("circle") == absent);
  CHECK_THAT(log.text(), has_text("circle: Too many levels of symbolic links"));
}

TEST_CASE("file does not quote a private file in the log") {
  const Scratch root;
  root.write("key", "hunter2\n");
  REQUIRE(chmod((root / "key").c_str(), 0640) == 0);
  const CapturedLog log;
  CHECK(SamplerRig("file", root.path(), {"files=/key"}).sample()("key") == absent);
  CHECK_THAT(log.text(), has_text("key does not hold a whole number") && !has_text("hunter2"));
}

}  // namespace
}  // namespace tessera::test
