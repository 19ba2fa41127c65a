#include "tests/stores/clickhouse/shards.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "tests/e2e/site/network.hpp"

namespace tessera::test {
namespace {

Outcome call_script(const std::string& function, const std::string& argument = "") {
  return run({"bash", "-c", R"(source "$0" && "$@")", source_path("scripts/lib/clickhouse.sh"),
              function, argument});
}

}  // namespace

const std::string& clickhouse_server() {
  static const std::string path(trimmed(call_script("find_clickhouse").out));
  return path;
}

Shards::Shards(const std::string& settings) {
  const Outcome outcome = call_script("configure_clickhouse", folder.path());
  if (outcome.status != 0) fail("cannot configure the shards: {}", outcome.err);
  const std::string credentials = slurp(folder / "credentials");
  folder.write("curlrc", fmt::format("user = default:{}\n", split(credentials, '=').back()));
  for (const int shard : {1, 2}) {
    const std::string name = fmt::format("shard{}/config.xml", shard);
    std::string config = slurp(folder / name);
    folder.write(name, config.insert(config.rfind("</"), settings));
    launch(shard);
  }
  for (const int shard : {1, 2}) await(shard);
}

void Shards::start(int shard) {
  launch(shard);
  await(shard);
}

void Shards::launch(int shard) {
  const std::string own = folder / fmt::format("shard{}", shard);
  // Newer releases would fork, and leave the child behind when they are killed.
  servers_[shard - 1].emplace(
      Words{"env", "-C", own, clickhouse_server(), "--config-file=" + own + "/config.xml"},
      Words{"CLICKHOUSE_WATCHDOG_ENABLE=0"});
}

void Shards::await(int shard) {
  Process& server = *servers_[shard - 1];
  const std::string address = url(shard).substr(std::string_view("http://").size());
  const bool answers = eventually([&] { return !server.running() || connect_to(address); }, 60s);
  if (!answers || !server.running()) fail("shard {} did not start: {}", shard, server.err());
  // It answers only when all of its ports are open.
  sql("SELECT 1", shard);
}

std::string Shards::url(int shard, const std::string& kind) const {
  return std::string(trimmed(slurp(folder / fmt::format("shard{}/{}", shard, kind))));
}

Words Shards::options(const Words& changed) const {
  Words words = changed;
  for (const std::string& usual :
       Words{"urls=" + url(1) + "," + url(2), "cluster=site", "timeout=60s",
             "credentials_file=" + folder / "credentials"}) {
    const auto replaces = [&](const std::string& word) {
      return word.starts_with(usual.substr(0, usual.find('=') + 1));
    };
    if (std::none_of(changed.begin(), changed.end(), replaces)) words.push_back(usual);
  }
  return words;
}

Words Shards::sql(const std::string& statement, int shard) const {
  Outcome outcome = run({"curl", "-q", "-sS", "--noproxy", "*", "-K", folder / "curlrc",
                         "--data-binary", statement, url(shard)});
  if (outcome.status != 0 || outcome.out.find("DB::Exception") != std::string::npos) {
    fail("{}: {}{}", statement, outcome.err, outcome.out);
  }
  std::replace(outcome.out.begin(), outcome.out.end(), '\t', '|');
  for (size_t at = 0; (at = outcome.out.find("\\N", at)) != std::string::npos;) {
    outcome.out.replace(at, 2, "NULL");
  }
  return split(trimmed(outcome.out), '\n');
}

Outcome Shards::query(Words words, const std::string& other_url) const {
  words.insert(words.begin(), {"query", "--store", other_url.empty() ? url(1) : other_url});
  return run_tessera(words, {"TESSERA_CLICKHOUSE_CREDENTIALS=" + folder / "reader-credentials"});
}

void store_all(const Words& options, const std::vector<SampleSpec>& samples) {
  StoreRig store("clickhouse", options);
  for (const SampleSpec& sample : samples) store.write(sample);
  store->commit("c");
}

Daemon& add_store(Daemon& daemon, const Shards& shards, const std::string& timeout) {
  Json::Value& entry = daemon.config["stores"].append(Json::objectValue);
  entry["plugin"] = "clickhouse";
  Json::Value& options = entry["options"];
  options["urls"].append(shards.url(1));
  options["urls"].append(shards.url(2));
  options["cluster"] = "site";
  options["credentials_file"] = shards.folder / "credentials";
  options["timeout"] = timeout;
  return daemon;
}

}  // namespace tessera::test
