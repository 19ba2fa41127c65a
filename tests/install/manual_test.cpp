// The configurations that the manual pages give as examples.
#include <sys/stat.h>

#include "core/base/text.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

/// The paragraphs of a page's literal blocks, without their lines of comment.
Words examples_in(const std::string& page) {
  Words examples;
  bool is_literal = false;
  for (const std::string& line : split(slurp(page), '\n')) {
    if (line.starts_with(".Bd -literal") || line == ".Ed") is_literal = line != ".Ed";
    if (line.empty() || line.starts_with('.')) {
      examples.emplace_back();
    } else if (is_literal && !line.starts_with("//")) {
      examples.back() += line + "\n";
    }
  }
  return examples;
}

/// The example, with the files that it names under /etc/tessera made in `config` instead.
std::string with_its_files(std::string example, const Scratch& config) {
  config.write("kafka.conf", "security.protocol=plaintext\n");
  config.write("clickhouse", "user = tessera\n");
  for (const char* name : {"kafka.conf", "clickhouse"}) {
    chmod((config / name).c_str(), 0600);
    const std::string named = std::string("/etc/tessera/") + name;
    if (const size_t at = example.find(named); at != std::string::npos)
      example.replace(at, named.size(), config / name);
  }
  return example;
}

TEST_CASE("every plugin's page has an example, and tessera check accepts them all") {
  for (const Json::Value& plugin :
       parse_json_lines(run_tessera({"plugins", "--format", "json"}).out)) {
    const std::string name = plugin["name"].asString();
    size_t checked = 0;
    for (const std::string& example : examples_in(source_path("man/man7/tessera-" + name + ".7"))) {
      const bool is_store = example.starts_with("\"stores\"");
      if (!is_store && !example.starts_with("{ \"plugin\"")) continue;
      const Scratch config;
      config.write("tesserad.json", is_store ? "{" + with_its_files(example, config) + "}" : "{}");
      if (!is_store) config.write("plugins.d/example.json", example);
      const Outcome outcome = run_tessera({"check", "--config", config.path(), "--format", "csv"});
      CAPTURE(example, outcome.err);
      CHECK(outcome.status == 0);
      CHECK_THAT(outcome.out, has_text("," + name + ","));
      ++checked;
    }
    CAPTURE(name);
    CHECK(checked > 0);
  }
}

}  // namespace
}  // namespace tessera::test
