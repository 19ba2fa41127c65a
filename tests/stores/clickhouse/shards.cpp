#include "tests/stores/clickhouse/shards.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/e2e/site/trial_value.hpp"

namespace tessera::test {
namespace {

Outcome call_script(const Words& call) {
  Words command = {"bash", "-c", R"(source "$0" && "$@")",
                   source_path("scripts/lib/clickhouse.sh")};
  command.insert(command.end(), call.begin(), call.end());
  return run(command);
}

void insert_before(const Scratch& folder, const std::string& name, const char* tag,
                   const std::string& elements) {
  std::string text = slurp(folder / name);
  folder.write(name, text.insert(text.rfind(tag), elements));
}

void await_port(Process& server, const std::string& address) {
  const bool answers = eventually([&] { return !server.running() || connect_to(address); }, 120s);
  if (!answers || !server.running()) fail("nothing started at {}: {}", address, server.err());
}

/// chDB opens its ports as this user.
constexpr const char* chdb_user =
    "<default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile>"
    "<grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants></default>";

/// A server deletes unfinished parts whose files are a day old. With its clock a year ahead of the
/// files' times, that would include the part that it is writing.
constexpr const char* keep_unfinished_parts =
    "<merge_tree><temporary_directories_lifetime>100000000</temporary_directories_lifetime>"
    "</merge_tree>";

}  // namespace

bool uses_chdb() {
  return getenv("TESSERA_TEST_CHDB") != nullptr;
}

const Words& clickhouse_server() {
  static const Words command = [] {
    if (const char* library = getenv("TESSERA_TEST_CHDB"))
      return Words{build_path("tests/bin/chdb_server"), library};
    const std::string path(trimmed(call_script({"find_clickhouse"}).out));
    return path.empty() ? Words() : Words{path};
  }();
  return command;
}

const std::string& zookeeper() {
  static const std::string class_path(trimmed(call_script({"find_zookeeper"}).out));
  return class_path;
}

Shards::Shards(const std::string& settings, Replicas replicas)
    : servers_(2 * static_cast<size_t>(replicas)) {
  const int count = static_cast<int>(servers_.size());
  const Outcome outcome =
      call_script({"configure_clickhouse", folder.path(), std::to_string(count), claim_ports()});
  if (outcome.status != 0) fail("cannot configure the shards: {}", outcome.err);
  const std::string credentials = slurp(folder / "admin-credentials");
  folder.write("curlrc", fmt::format("user = admin:{}\n", split(credentials, '=').back()));
  if (uses_chdb()) insert_before(folder, "users.xml", "</users>", chdb_user);
  if (replicas == Replicas::two) start_zookeeper();
  for (int shard = 1; shard <= count; ++shard) {
    insert_before(folder, fmt::format("server{}/config.xml", shard), "</",
                  keep_unfinished_parts + settings);
    launch(shard);
  }
  for (int shard = 1; shard <= count; ++shard) await(shard);
}

/// Returns the first port of a block. Servers take seconds to open theirs, so a port that none of
/// them uses keeps other tests from the block.
std::string Shards::claim_ports() {
  for (int tries = 1;; ++tries) {
    const int first = std::stoi(call_script({"free_ports", "20000", "600"}).out);
    try {
      claim_ = listen_at(fmt::format("127.0.0.1:{}", first + 1));
      return std::to_string(first);
    } catch (const std::system_error&) {
      if (tries == 10) throw;
    }
  }
}

void Shards::start_zookeeper() {
  zookeeper_.emplace(Words{"java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                           "-XX:-UsePerfData", "-cp", zookeeper(),
                           "org.apache.zookeeper.server.ZooKeeperServerMain",
                           folder / "zookeeper/zoo.cfg"});
  await_port(*zookeeper_, std::string(trimmed(slurp(folder / "zookeeper/address"))));
}

void Shards::start(int shard) {
  launch(shard);
  await(shard);
}

void Shards::replace_disk(int shard) {
  kill(shard);
  folder.remove(fmt::format("server{}/data", shard));
  start(shard);
}

void Shards::launch(int shard) {
  const std::string own = folder / fmt::format("server{}", shard);
  Words command = {"env", "-C", own};
  command.insert(command.end(), clickhouse_server().begin(), clickhouse_server().end());
  command.push_back("--config-file=" + own + "/config.xml");
  // Newer releases would fork, and leave the child behind when they are killed.
  servers_[shard - 1].emplace(command, Words{"CLICKHOUSE_WATCHDOG_ENABLE=0"});
}

void Shards::await(int shard) {
  await_port(*servers_[shard - 1], url(shard).substr(std::string_view("http://").size()));
  // It answers only when all of its ports are open.
  sql("SELECT 1", shard);
}

Words Shards::urls() const {
  Words all;
  for (int shard = 1; shard <= std::ssize(servers_); ++shard) all.push_back(url(shard));
  return all;
}

std::string Shards::url(int shard, const std::string& kind) const {
  return std::string(trimmed(slurp(folder / fmt::format("server{}/{}", shard, kind))));
}

Words Shards::options(const Words& changed) const {
  Words words = changed;
  for (const std::string& usual : Words{"urls=" + join(urls(), ","), "cluster=site", "timeout=60s",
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

std::vector<SampleSpec> from_all_nodes(SampleSpec spec) {
  std::vector<SampleSpec> samples;
  for (int node = 0; node < 20; ++node) {
    spec.producer = fmt::format("n{}", node);
    samples.push_back(spec);
  }
  return samples;
}

void require_trial_samples(const Shards& shards, const std::string& node, uint64_t last_seq) {
  std::vector<uint64_t> seqs;
  size_t wrong_values = 0;
  const Outcome outcome = shards.query({"trial", "--node", node, "--format", "json"});
  for (const Json::Value& sample : parse_json_lines(outcome.out)) {
    seqs.push_back(sample["seq"].asUInt64());
    if (sample["values"]["v1"].asUInt64() != trial_value("trial", seqs.back(), 1) ||
        sample["rows"][node]["echo"] != node) {
      ++wrong_values;
    }
  }
  std::sort(seqs.begin(), seqs.end());
  CAPTURE(node, last_seq, seqs.size(), outcome.err);
  REQUIRE(bool{seqs == up_to(last_seq)});
  REQUIRE(wrong_values == 0);
}

bool commits_until(StoreRig& store, const std::function<bool()>& condition) {
  return eventually(
      [&] {
        store->commit("c");
        return condition();
      },
      60s);
}

Daemon& add_store(Daemon& daemon, const Shards& shards, const std::string& timeout) {
  Json::Value& entry = daemon.config["stores"].append(Json::objectValue);
  entry["plugin"] = "clickhouse";
  Json::Value& options = entry["options"];
  for (const std::string& url : shards.urls()) options["urls"].append(url);
  options["cluster"] = "site";
  options["credentials_file"] = shards.folder / "credentials";
  options["timeout"] = timeout;
  return daemon;
}

}  // namespace tessera::test
