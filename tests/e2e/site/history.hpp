#pragma once

#include "tests/e2e/site/stored.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"

namespace tessera::test {

/// As the shipped reader gives them, which must find nothing amiss.
inline Seqs trial_in_history(const std::string& directory) {
  const Outcome outcome = run_tessera({"query", "trial", "--store", directory, "--format", "json"});
  CAPTURE(outcome.err);
  REQUIRE(outcome.status == 0);
  std::vector<Line> lines;
  for (const Json::Value& sample : parse_json_lines(outcome.out)) {
    Line& line = lines.emplace_back(Line{{"set_name", sample["set"].asString()}});
    for (const char* key : {"producer", "epoch", "seq"}) line[key] = sample[key].asString();
    for (const std::string& name : sample["values"].getMemberNames()) {
      const Json::Value& value = sample["values"][name];
      line[name] = value.isNull() ? "NULL" : value.asString();
    }
  }
  return trial_seqs(lines);
}

}  // namespace tessera::test
