// Values on their way: from a plugin into a set, and through the latest values.
#include <tessera/sampler.hpp>

#include "core/pipeline/latest.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

template <class Number>
bool is_kept(Type type, Number value) {
  const auto slots = Values::slots_of({gauge("m", "", "", type)});
  Sample sample;
  sample.reset(plain_set("s", 1));
  tessera_set cells = sample.writable();
  Values(&cells, &slots, 0).put(0, value);
  return sample.cells().has(0);
}

TEST_CASE("a number that its metric's type cannot hold is absent") {
  const auto [type, least, most] =
      GENERATE(table<Type, int64_t, int64_t>({{Type::u8, 0, 255},
                                              {Type::u16, 0, 65'535},
                                              {Type::u32, 0, UINT32_MAX},
                                              {Type::s8, -128, 127},
                                              {Type::s16, -32'768, 32'767},
                                              {Type::s32, INT32_MIN, INT32_MAX}}));
  CHECK(is_kept(type, least));
  CHECK(is_kept(type, most));
  CHECK_FALSE(is_kept(type, least - 1));
  CHECK_FALSE(is_kept(type, most + 1));
}

TEST_CASE("a float that is too large for its metric, or is no number, is absent") {
  CHECK(is_kept(Type::f32, -3e38));
  CHECK_FALSE(is_kept(Type::f32, -4e38));
  CHECK(is_kept(Type::f64, 1e300));
  CHECK_FALSE(is_kept(Type::f64, std::numeric_limits<double>::infinity()));
  CHECK_FALSE(is_kept(Type::f64, std::numeric_limits<double>::quiet_NaN()));
}

TEST_CASE("an array of metrics whose size was left out is refused") {
  const tessera_metric metrics[] = {{.name = "a"}, {.name = "b"}};
  CHECK_THROWS_WITH(abi::from_c(metrics, 2), has_text("size is not set"));
}

TEST_CASE("the latest values are exact, whatever their width") {
  Sample sample{.seq = 1};
  sample.reset(plain_set("s", 6));
  sample.words = {0, UINT32_MAX - 1, UINT32_MAX, uint64_t{UINT32_MAX} + 1, UINT64_MAX, 7, 0x3f};
  pipeline::Latest latest;
  latest.offer(sample, {1s}, host::Moment::now());
  std::vector<uint64_t> shown;
  latest.for_each(host::Moment::now(), [&](const auto& one) { shown = one.sample.words; });
  CHECK(shown == sample.words);
}

}  // namespace
}  // namespace tessera::test
