#include <cstdlib>

#include "apps/query/arguments.hpp"
#include "apps/query/progress.hpp"
#include "core/base/log.hpp"
#include "stores/common/reading.hpp"
#include "stores/copy/copy.hpp"
#include "transport/ldms/counter_pattern.hpp"
#include "transport/ldms/stock_layouts.hpp"

namespace tessera::cli {
namespace {

Syntax syntax() {
  std::vector<Flag> flags = {
      {"from", "STORE-or-CSV", "a store, or a file or folder of Tessera's or LDMS's CSV"},
      {"to", "DIR-or-URL", "a history store, which is made if it is missing, or a ClickHouse URL"},
      {"schema", "PATTERN", "only these schemas", "", true}};
  for (Flag& flag : query::scope_flags()) {
    if (flag.name != "job") flags.push_back(std::move(flag));
  }
  flags.insert(flags.end(),
               {{"counter", "[SCHEMA:]METRIC", "take these columns of CSV for counters", "", true},
                {"option", "KEY=VALUE", "for the clickhouse store, such as cluster", "", true}});
  return {.usage = "tessera copy --from STORE-or-CSV --to DIR-or-URL [OPTION...]",
          .description =
              "Copies samples with their identity, and deletes nothing. The target keeps each\n"
              "sample once, so a copy can be repeated, or run again after it was stopped.",
          .flags = std::move(flags)};
}

stores::SourceScope read_scope(const Arguments& arguments) {
  const analysis::Selection selection = query::read_scope(arguments);
  stores::SourceScope scope{selection.period, selection.nodes};
  for (const std::string& typed : arguments.all("schema")) {
    const Words patterns = split(typed, ',');
    if (patterns.empty()) throw UsageError("--schema is empty");
    scope.schemas.insert(scope.schemas.end(), patterns.begin(), patterns.end());
  }
  return scope;
}

/// The same knowledge as for sets that are pulled from ldmsd.
std::function<void(Schema&)> read_meanings(const Arguments& arguments) {
  std::vector<ldms::CounterPattern> counters;
  for (const std::string& typed : arguments.all("counter")) {
    counters.push_back(arguments.parsed(
        "counter", [&](const std::string&) { return ldms::parse_counter_pattern(typed); }));
  }
  return [counters](Schema& schema) {
    ldms::add_meanings(schema);
    ldms::mark_counters(schema, schema.name, counters);
  };
}

std::string counted(uint64_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

int copy_command(const Words& words) {
  const Arguments arguments(syntax(), words);
  const char* credentials = std::getenv(stores::credentials_variable);
  query::Progress progress;
  const auto note = [&progress](const std::string& text) {
    progress.erase();
    log_line(text);
  };
  const stores::CopyCounts counts =
      stores::copy_samples({.from = arguments.text("from"),
                            .to = arguments.text("to"),
                            .credentials_file = credentials != nullptr ? credentials : "",
                            .target_options = arguments.all("option"),
                            .scope = read_scope(arguments),
                            .add_meanings = read_meanings(arguments),
                            .note = note,
                            .progress = [&progress](double share) { progress.show(share); }});
  progress.erase();
  print(fmt::format("copied {}\n", counted(counts.copied, "sample")));
  flush_output();
  if (counts.rejected > 0) log("the target rejected {}", counted(counts.rejected, "sample"));
  if (counts.unreadable > 0) {
    log("the source could not be read in {}", counted(counts.unreadable, "place"));
  }
  return counts.is_complete() ? 0 : 1;
}

}  // namespace
}  // namespace tessera::cli

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::cli::copy_command);
}
