// The packages, and what they hold besides programs.
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

std::string output_of(const Words& command, const Words& environment = {}, Nanos patience = 300s) {
  const Outcome outcome = Process(command, environment).wait(patience);
  INFO(join(command, " ") << "\n" << outcome.out << outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

/// The files that CPack makes, by the name of their package.
std::map<std::string, std::string> make_packages(const Scratch& site,
                                                 const std::string& generator) {
  output_of({CPACK_PROGRAM, "--config", build_path("CPackConfig.cmake"), "-G", generator, "-B",
             site / "packages"});
  std::map<std::string, std::string> files;
  for (const std::string& name : list_directory(site / "packages")) {
    if (name.starts_with("tessera-"))
      files[name.substr(0, name.find_first_of("-_", 8))] = site / ("packages/" + name);
  }
  REQUIRE(files.size() == 3);
  return files;
}

void check_needs_of_node(const std::string& needs) {
  CHECK_THAT(needs, has_text("libssl") && !has_text("sqlite") && !has_text("kafka") &&
                        !has_text("curses") && !has_text("tinfo") && !has_text("curl") &&
                        !has_text("munge"));
}

/// Runs a node, a collector, a query and a report from an installed tree and its examples.
void run_site_from(const Scratch& site, const std::string& prefix) {
  const std::string tessera = prefix + "/bin/tessera";
  const std::string address = free_address();
  const std::string database = site / "collector/state/history";
  output_of({tessera, "keygen", site / "site.key"});
  for (const std::string role : {"node", "collector"}) {
    std::filesystem::copy(prefix + "/share/tessera/examples/" + role, site / role,
                          std::filesystem::copy_options::recursive);
    std::filesystem::copy(site / "site.key", site / role);
    output_of({"sed", "-i", "-e", R"(s#/run/tessera\|/var/lib/tessera#state#)", "-e",
               R"(s#\["mon1.*\]\|"0.0.0.0:4110"#")" + address + "\"#",
               site / (role + "/tesserad.json")});
  }
  std::filesystem::remove_all(site / "node/plugins.d");
  site.write("node/plugins.d/meminfo.json",
             slurp(prefix + "/share/tessera/examples/node/plugins.d/meminfo.json"));

  Process collector({prefix + "/bin/tesserad", "--config", site / "collector"});
  Process node({prefix + "/bin/tesserad", "--config", site / "node"});
  const bool stored = eventually([&] {
    return count_of(run({tessera, "query", "meminfo", "--store", database, "--format", "json"}).out,
                    "MemTotal") >= 2;
  });
  CAPTURE(collector.err(), node.err());
  REQUIRE(stored);
  CHECK_THAT(output_of({tessera, "top", "--config", site / "collector"}), has_text("Nodes: 1"));
  output_of({tessera, "report", "--store", database, "--output", site / "report.html"});
  const std::string web = "http://" + free_address();
  const Process server({tessera, "serve", "--store", database, "--listen", web.substr(7)});
  REQUIRE(eventually([&] { return server.out().ends_with('\n'); }));
  const std::string token(trimmed(split(server.out(), '=').at(1)));
  CHECK_THAT(output_of({"curl", "--silent", "--noproxy", "*", "--oauth2-bearer", token,
                        web + "/app.js", web + "/api/v1/schemas"}),
             has_text("uplot") && has_text("MemTotal"));
  for (Process* daemon : {&node, &collector}) {
    for (const std::string& child :
         split(slurp(fmt::format("/proc/{0}/task/{0}/children", daemon->pid())), ' ')) {
      if (!child.empty())
        CHECK(slurp("/proc/" + child + "/maps").find(build_path("")) == std::string::npos);
    }
    daemon->signal(SIGTERM);
    CHECK(daemon->wait().status == 0);
  }
}

TEST_CASE("the .deb packages install elsewhere, and run a node, a collector and a query") {
  if (!find_program("dpkg-shlibdeps")) SKIP_TEST("there is no dpkg-dev");
  const Scratch site;
  const auto files = make_packages(site, "DEB");
  check_needs_of_node(output_of({"dpkg-deb", "--field", files.at("tessera-node"), "Depends"}));
  CHECK(std::filesystem::file_size(files.at("tessera-node")) < 4 << 20);
  CHECK_THAT(output_of({"dpkg-deb", "--field", files.at("tessera-collector"), "Depends"}),
             has_text("tessera-node (= ") && has_text("sqlite"));

  site.write("root/var/lib/dpkg/status", "");
  site.write("root/etc/passwd", "");
  const auto install = [&](const std::string& package) {
    // The libraries are this machine's, which the new root's database does not list.
    output_of({"dpkg", "--root=" + site / "root", "--log=" + site / "dpkg.log", "--force-not-root",
               "--force-depends", "--force-script-chrootless", "--force-bad-path", "--install",
               files.at(package)});
  };
  install("tessera-node");
  const std::string prefix = site / "root/usr";
  for (const char* command : {"query", "top", "report", "serve", "import-ldmsd"}) {
    const Outcome missing = run({prefix + "/bin/tessera", command});
    CHECK(missing.status == 1);
    CHECK_THAT(missing.err, has_text("package tessera-collector"));
  }
  CHECK_THAT(slurp(prefix + "/lib/systemd/system/tesserad.service"),
             has_text("\nExecStart=/usr/bin/tesserad "));
  CHECK_THAT(run({prefix + "/bin/tessera", "plugins", "sqlite"}).err,
             has_text("package tessera-collector"));
  CHECK(path_exists(prefix + "/share/man/man8/tesserad.8"));
  install("tessera-collector");
  install("tessera-dev");
  run_site_from(site, prefix);
}

TEST_CASE("the .rpm packages have the right files and dependencies") {
  if (!find_program("rpmbuild")) SKIP_TEST("there is no rpmbuild");
  const Scratch site;
  const auto files = make_packages(site, "RPM");
  const auto ask = [&](const char* package, const char* question) {
    return output_of(
        {"rpm", "--dbpath", site / "rpmdb", "--query", "--package", question, files.at(package)});
  };
  check_needs_of_node(ask("tessera-node", "--requires"));
  CHECK_THAT(ask("tessera-collector", "--requires"),
             has_text("tessera-node = ") && has_text("libsqlite3"));
  CHECK_THAT(ask("tessera-node", "--list"),
             has_text("/usr/bin/tesserad\n") && has_text("/tessera/gpcd.so\n") &&
                 has_text("/tesserad.service\n") && !has_text("sqlite.so") &&
                 !has_text("/usr/share/man/man1\n"));
  CHECK_THAT(ask("tessera-collector", "--list"), has_text("/tessera-query\n") &&
                                                     has_text("/tessera-serve\n") &&
                                                     has_text("/tessera/sqlite.so\n"));
}

TEST_CASE("a clone builds with g++-11, and runs from another prefix after it is moved") {
  if (!full_run()) SKIP_TEST("a whole build is for scripts/test --full");
  if (!find_program("g++-11")) note_skip("there is no g++-11, so the usual compiler stands in");
  const Scratch site;
  output_of({"git", "clone", "--quiet", source_path(""), site / "clone"});
  output_of({CMAKE_PROGRAM, "-S", site / "clone", "-B", site / "clone/build",
             "-DCMAKE_INSTALL_LIBDIR=lib64",
             "-DCMAKE_CXX_COMPILER=" + find_program("g++-11").value_or(CXX_COMPILER),
             "-DTESSERA_WERROR=ON"});
  // Other tests run meanwhile, and some measure time.
  output_of({"nice", CMAKE_PROGRAM, "--build", site / "clone/build", "--parallel",
             std::to_string(sysconf(_SC_NPROCESSORS_ONLN))},
            {"CCACHE_BASEDIR=" + site / "clone", "CCACHE_NOHASHDIR=1"}, 1h);
  output_of({CMAKE_PROGRAM, "--install", site / "clone/build", "--prefix", site / "first"});
  CHECK_THAT(slurp(site / "first/lib/systemd/system/tesserad.service"),
             has_text("\nExecStart=" + site / "first/bin/tesserad "));
  CHECK(path_exists(site / "first/lib64/tessera/meminfo.so"));
  site.remove("clone");
  std::filesystem::rename(site / "first", site / "moved");
  run_site_from(site, site / "moved");
}

/// Empty if the unit does not have the setting.
std::string setting_of(const std::string& unit, const std::string& name) {
  const std::string text = slurp(source_path("scripts/systemd/" + unit + ".service.in"));
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(name + "=")) return line.substr(name.size() + 1);
  }
  return "";
}

bool can_drop_capabilities() {
  return geteuid() == 0 && find_program("setpriv") &&
         run({"setpriv", "--bounding-set=-all", "true"}).status == 0;
}

Words with_capabilities_of_node_unit(Words command) {
  std::string kept = "--bounding-set=-all";
  for (const std::string& name : split(setting_of("tesserad", "CapabilityBoundingSet"), ' '))
    kept += ",+" + lowercase(name.substr(4));
  command.insert(command.begin(), {"setpriv", "--no-new-privs", "--inh-caps=-all", kept});
  return command;
}

TEST_CASE("NVML can make its device files with the capabilities of the node's unit") {
  const Scratch site;
  if (!can_drop_capabilities() || run({"mknod", site / "trial", "c", "1", "3"}).status != 0)
    SKIP_TEST("it takes root, with the right to make device files");
  output_of(with_capabilities_of_node_unit({build_path("bin/tessera"), "sample", "nvml",
                                            "library=" + build_path("tests/lib/libsim_nvml.so")}),
            {"SIM_NVML_DEVICE=" + site / "nvidiactl"});
  CHECK(std::filesystem::is_character_file(site / "nvidiactl"));
}

TEST_CASE("the units hide no file, keep stores from other users, and allow many peers") {
  const std::string unit = GENERATE("tesserad", "tessera-collector");
  CAPTURE(unit);
  CHECK(setting_of(unit, "ProtectHome") == "read-only");
  for (const char* hiding : {"PrivateTmp", "DynamicUser", "InaccessiblePaths",
                             "TemporaryFileSystem", "ProtectProc", "ProcSubset"}) {
    CAPTURE(hiding);
    CHECK(setting_of(unit, hiding).empty());
  }
  // SQLite sorts in temporary files.
  CHECK_THAT(setting_of(unit, "ReadWritePaths"), has_text("/var/tmp"));
  CHECK(setting_of(unit, "UMask") == "0007");
  CHECK(std::stoul("0" + setting_of(unit, "LimitNOFILE")) >= 100'000);
}

TEST_CASE("the node's unit does not have systemd give the files of the daemon's user to root") {
  CHECK(setting_of("tesserad", "StateDirectory").empty());
  CHECK(setting_of("tesserad", "RuntimeDirectory").empty());
  for (const char* directory : {"/run/tessera", "/var/lib/tessera"}) {
    CHECK_THAT(setting_of("tesserad", "ExecStartPre"), has_text(directory));
    CHECK_THAT(setting_of("tesserad", "ReadWritePaths"), has_text(directory));
  }
}

TEST_CASE(
    "the daemon tells systemd when it is ready, and needs no capability that its unit lacks") {
  const Scratch site;
  const Fd manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (site / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(bind(manager.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);

  Daemon node(site, "node");
  node.sampler("meminfo", R"("plugin": "meminfo", "interval": "100ms")");
  Words command = {build_path("bin/tesserad"), "--config", node.path()};
  if (can_drop_capabilities()) {
    std::filesystem::permissions(site.path(), std::filesystem::perms(0755));
    node.config["user"] = "nobody";
    command = with_capabilities_of_node_unit(command);
  } else {
    note_skip("limiting capabilities needs root and setpriv");
  }
  node.write_config();
  Process daemon(command, {"NOTIFY_SOCKET=" + site / "notify"});
  char notice[64] = {};
  const bool told =
      eventually([&] { return recv(manager.get(), notice, sizeof notice - 1, 0) > 0; });
  CAPTURE(daemon.err());
  REQUIRE(told);
  CHECK(std::string(notice) == "READY=1");
  CHECK(node.tessera({"ctl", "reload"}).status == 0);
  CHECK(node.takes_samples("meminfo", 2));
  daemon.signal(SIGTERM);
  CHECK(daemon.wait().status == 0);
}

TEST_CASE("systemd accepts the units") {
  if (!find_program("systemd-analyze")) SKIP_TEST("there is no systemd-analyze");
  const Scratch site;
  for (const char* component : {"node", "collector"}) {
    output_of({CMAKE_PROGRAM, "--install", build_path(""), "--component", component, "--prefix",
               site / "usr"});
  }
  for (const std::string unit : {"tesserad", "tessera-collector", "tessera-serve"}) {
    const Outcome outcome = run({"systemd-analyze", "verify", "--man=no",
                                 site / ("usr/lib/systemd/system/" + unit + ".service")});
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.err, !has_text("tessera"));
  }
}

TEST_CASE("bash completes commands, flags and plugins") {
  const auto [line, expected] =
      GENERATE(table<std::string, std::string>({{"im", "import-ldmsd"},
                                                {"query --ra", "--rate"},
                                                {"sample memi", "meminfo"},
                                                {"sample c", "cpustat"},
                                                {"sample --ro", "--root"},
                                                {"ls --format j", "json"},
                                                {"ctl re", "reload resume"}}));
  const std::string script = R"(source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                                _tessera "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}")";
  Words command = {"bash", "-c", script, source_path("scripts/completion/tessera"),
                   build_path("bin/tessera")};
  for (const std::string& word : split(line, ' ')) command.push_back(word);
  CHECK(output_of(command) == expected + "\n");
}

TEST_CASE("the Slurm examples keep counters paused until the last job that asked has ended") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("perfevent", "100ms").start();
  const auto state_after = [&](const std::string& script, const std::string& job,
                               const std::string& comment) {
    output_of({source_path("scripts/slurm/" + script)},
              {"PATH=" + build_path("bin") + ":/usr/bin:/bin", "TESSERA_CONFIG=" + node.path(),
               "TESSERA_HOLDERS=" + site / "holders", "SLURM_JOB_ID=" + job,
               "SLURM_JOB_COMMENT=" + comment});
    return node.health("samplers", "perfevent")["state"].asString();
  };
  REQUIRE(node.takes_samples("perfevent", 1));
  CHECK(state_after("prolog", "1", "close encounters") == "running");
  CHECK(state_after("prolog", "2", "counters") == "paused");
  CHECK(state_after("prolog", "3", "counters") == "paused");
  CHECK(state_after("epilog", "1", "") == "paused");
  CHECK(state_after("epilog", "2", "") == "paused");
  node.stop();
  state_after("epilog", "3", "");
  node.start();
  CHECK(state_after("epilog", "4", "") == "running");
}

}  // namespace
}  // namespace tessera::test
