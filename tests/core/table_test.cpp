#include "apps/cli/table.hpp"

#include <bit>

#include "core/model/sample.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

using cli::Format;

/// Renders a table that holds one value, from a metric of this type.
std::string render(Format format, Type type, uint64_t bits) {
  const SchemaPtr schema = share_schema({"s", {gauge("x", "", "", type)}});
  Sample sample;
  sample.reset(make_set({{"node"}, "s", 1, 1s, schema, share_labels({})}));
  tessera_set cells = sample.writable();
  tessera_put(&cells, 0, bits);
  cli::Table table({"x"});
  table.add({cli::Entry::of(sample.cells(), fields_of(schema->metrics).at(0))});
  return table.render(format);
}

std::string render(Format format, double value) {
  return render(format, Type::f64, std::bit_cast<uint64_t>(value));
}

TEST_CASE("a table rounds floats, but loses neither a large value's digits nor a tiny value") {
  const std::pair<double, std::string> cases[] = {{0, "0"},
                                                  {2.5, "2.5"},
                                                  {0.1 + 0.2, "0.3"},
                                                  {-100.0 / 3, "-33.3333"},
                                                  {99'999.97, "100000"},
                                                  {999'999.7, "1000000"},
                                                  {104'857'600.25, "104857600"},
                                                  {-4e15, "-4000000000000000"},
                                                  {1e300 / 3, "3.33333e+299"},
                                                  {0.001 / 3, "0.000333333"},
                                                  {1e-12 / 3, "3.33333e-13"}};
  for (const auto& [value, shown] : cases) {
    CHECK(render(Format::table, value) ==
          std::string(shown.size() - 1, ' ') + "x\n" + shown + "\n");
  }
  CHECK(
      render(Format::table, Type::f32, std::bit_cast<uint64_t>(1.0 / 3)).ends_with("\n0.333333\n"));
  CHECK(render(Format::table, Type::u64, UINT64_MAX).ends_with("\n18446744073709551615\n"));
}

TEST_CASE("JSON and CSV keep every digit of a float") {
  CHECK(render(Format::json, 0.1 + 0.2) == "{\"x\":0.30000000000000004}\n");
  CHECK(render(Format::csv, 0.1 + 0.2) == "x\n0.30000000000000004\n");
}

}  // namespace
}  // namespace tessera::test
