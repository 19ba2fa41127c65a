// The daemons of the tests of alerts and events.
#pragma once

#include "core/base/bytes.hpp"
#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test::alerting {

/// A collector that is quick to alert, with a command that appends what it gets to a file.
class Collector : public Daemon {
 public:
  Collector(const Scratch& site, const std::string& name, const std::string& silent_after = "4s")
      : Daemon(site, name) {
    site.write(name + "/told", "");
    config["alerts"]["silent_after"] = silent_after;
    for (const std::string& word : {std::string("/usr/bin/tee"), std::string("-a"), path("told")})
      config["alerts"]["command"].append(word);
    listen().store("history");
  }

  std::vector<Json::Value> events(Words flags = {}) const {
    flags.insert(flags.begin(),
                 {"query", "events", "--store", path("history"), "--format", "json"});
    return parse_json_lines(run_tessera(flags).out);
  }
  /// "KIND NODE" for each stored event.
  std::string stored(const Words& flags = {}) const {
    Words found;
    for (const Json::Value& event : events(flags))
      found.push_back(event["values"]["kind"].asString() + " " +
                      event["values"]["node"].asString());
    return join(found, ", ");
  }
  /// The same for what the command got.
  std::string told() const {
    const std::string lines = slurp(path("told"));
    Words found;
    for (const Json::Value& notice : parse_json_lines(lines.substr(0, lines.rfind('\n') + 1)))
      found.push_back(notice["kind"].asString() + " " + notice["node"].asString());
    return join(found, ", ");
  }
  void check_told(const std::string& wanted) const {
    eventually([&] { return stored() == wanted && told() == wanted; }, 60s);
    CHECK(stored() == wanted);
    CHECK(told() == wanted);
  }
};

/// A node whose memory controller has had this many uncorrected errors.
class Node : public Daemon {
 public:
  Node(const Scratch& site, const std::string& name, const Words& collectors)
      : Daemon(site, name),
        site_(site),
        file_(name + "/root/sys/devices/system/edac/mc/mc0/ue_count") {
    config["root"] = path("root");
    set_errors(0);
    trial("t", "100ms")
        .sampler("edac", R"("plugin": "edac", "interval": "200ms")")
        .forward(collectors);
  }

  /// In place and at one length, as the kernel's files change.
  void set_errors(int count) const {
    if (!path_exists(site_ / file_)) site_.write(file_, "0\n");
    write_at(open_file(site_ / file_, O_WRONLY).get(), std::to_string(count), 0, file_);
  }

 private:
  const Scratch& site_;
  std::string file_;
};

}  // namespace tessera::test::alerting
