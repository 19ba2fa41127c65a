#include "core/codec/decoder.hpp"
#include "core/codec/encoder.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/call_counter.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

size_t count_entries(std::string_view bytes, codec::Limits limits = codec::peer_limits) {
  codec::Decoder decoder(limits);
  ByteReader input(bytes);
  size_t count = 0;
  while (decoder.next(input)) ++count;
  return count;
}

TEST_CASE("whatever is encoded comes back the same") {
  const uint64_t seed = GENERATE(1, 2, 3);
  RandomSamples source(seed);
  codec::Encoder encoder;
  codec::Decoder decoder;
  for (int round = 0; round < 3000; ++round) {
    CAPTURE(seed, round);
    const Sample& sample = source.next();
    if (source.below(15) == 0) continue;  // a gap in seq
    const Loss loss{sample.set, 1 + source.below(1000), 1000 + source.below(1000)};
    std::string bytes;
    encoder.add(loss, bytes);
    encoder.add(sample, bytes);

    ByteReader input(bytes);
    const Loss decoded = *decoder.next(input).loss;
    REQUIRE(std::tie(decoded.set->epoch, decoded.set->name, decoded.first, decoded.last) ==
            std::tie(loss.set->epoch, loss.set->name, loss.first, loss.last));
    REQUIRE(same_sample(*decoder.next(input).sample, sample));
    REQUIRE(input.empty());
  }
}

TEST_CASE(
    "records that are passed on give the same samples, whichever route or repeat is left out") {
  const uint64_t seed = GENERATE(1, 2, 3);
  RandomSamples source(seed);
  struct Stream {
    codec::Encoder encoder;
    codec::Decoder decoder;
    std::string bytes;

    codec::Entry carry(const Sample& sample, const codec::EncodedRecord& encoded = {}) {
      bytes.clear();
      encoder.add(sample, bytes, encoded);
      ByteReader input(bytes);
      return decoder.next(input);
    }
  };
  Stream routes[2];
  Stream journal;
  Stream upstream;
  size_t route = 0;
  size_t copied = 0;
  for (int round = 0; round < 5000; ++round) {
    CAPTURE(seed, round);
    const Sample& sample = source.next();
    if (source.below(40) == 0) route = 1 - route;
    if (source.below(200) == 0) routes[route] = Stream();
    if (source.below(200) == 0) journal = Stream();
    const codec::Entry came = routes[route].carry(sample);
    if (source.below(20) == 0) continue;
    const codec::Entry kept =
        journal.carry(*came.sample, source.below(20) == 0 ? codec::EncodedRecord() : came.encoded);
    REQUIRE(same_sample(*upstream.carry(*kept.sample, kept.encoded).sample, sample));
    if ((kept.encoded.flags & codec::whole) == 0 && kept.encoded.fields == came.encoded.fields)
      ++copied;
  }
  CHECK(copied > 2500);
}

TEST_CASE("the bytes of a stream are those that docs/protocol.md gives") {
  Sample sample{.seq = 1, .time = 2s, .duration = 5ns};
  sample.reset(make_set({{"n", 2},
                         "s",
                         3,
                         1s,
                         share_schema({"x", {counter("a", "", ""), counter("b", "", "")}}),
                         share_labels({})}));
  tessera_set cells = sample.writable();
  tessera_put(&cells, 1, 100);
  codec::Encoder encoder;
  std::string bytes;
  encoder.add(sample, bytes);
  sample.seq = 2;
  sample.time = 3s;
  tessera_put(&cells, 1, 200);
  encoder.add(sample, bytes);

  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  CHECK(hex ==
        "0113"
        "0178"
        "02"
        "01610000000000"
        "01620000000000"
        "00"
        "00"
        "0201"
        "00"
        "0300"
        "016e"
        "0200000000000000"
        "00"
        "0173"
        "0300000000000000"
        "8094ebdc03"
        "00"
        "00"
        "9400"
        "80a8d6b907"
        "05"
        "0102"
        "0102"
        "68"
        "8000"
        "00"
        "05"
        "0102"
        "68");
}

TEST_CASE("a damaged stream gives a FormatError or samples, and nothing else") {
  RandomSamples source(4);
  codec::Encoder encoder;
  std::string bytes;
  for (int i = 0; i < 20; ++i) encoder.add(source.next(), bytes);
  REQUIRE(count_entries(bytes) == 20);
  size_t refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = bytes.substr(0, bytes.size() - source.below(50));
    damaged[source.below(damaged.size())] = static_cast<char>(source.below(256));
    try {
      count_entries(damaged);
    } catch (const FormatError&) {
      ++refused;
    }
  }
  CHECK(refused > 500);
}

TEST_CASE("a stream may not make its reader hold more than the limits") {
  codec::Encoder encoder;
  std::string bytes;
  for (int i = 0; i < 10; ++i)
    encoder.add(Loss{plain_set("s" + std::to_string(i), 100), 1, 1}, bytes);
  CHECK(count_entries(bytes, {10, 1000, 2000}) == 10);
  CHECK_THROWS_WITH(count_entries(bytes, {9, 1000, 2000}), "sets are over the limit of 9");
  CHECK_THROWS_WITH(count_entries(bytes, {10, 999, 2000}), "cells are over the limit of 999");
  CHECK_THROWS_WITH(count_entries(bytes, {10, 1000, 100}),
                    has_text("definitions are over the limit"));
}

TEST_CASE("a writer starts anew rather than pass its reader's limits") {
  const codec::Limits limits{9, 500, codec::peer_limits.definition_bytes};
  const size_t values = GENERATE(1, 100);
  codec::Encoder encoder(limits);
  std::string bytes;
  for (int i = 0; i < 30; ++i)
    encoder.add(Loss{plain_set("s" + std::to_string(i), values), 1, 1}, bytes);
  CHECK(count_entries(bytes, limits) == 30);
}

TEST_CASE("ended epochs do not pile up in a long stream, and many live sets stay defined") {
  codec::Encoder churning;
  std::string bytes;
  for (uint64_t epoch = 1; epoch <= 2000; ++epoch)
    churning.add(Loss{plain_set("s", 1, epoch), 1, 1}, bytes);
  CHECK(count_entries(bytes, {300, 300, 1000}) == 2000);

  codec::Encoder wide;
  std::vector<Loss> losses(2000);
  for (size_t i = 0; i < losses.size(); ++i) losses[i] = {plain_set(std::to_string(i), 1), 1, 1};
  for (const Loss& loss : losses) wide.add(loss, bytes);
  bytes.clear();
  for (const Loss& loss : losses) wide.add(loss, bytes);
  CHECK(bytes.size() <= 5 * losses.size());
}

TEST_CASE("coding samples of a known set allocates nothing") {
  Sample sample;
  sample.reset(plain_set("s", 200));
  codec::Encoder encoder;
  codec::Decoder decoder;
  std::string bytes;
  CallCounts before;
  for (sample.seq = 1; sample.seq < 50; ++sample.seq) {
    if (sample.seq == 2) before = call_counts();
    sample.words[sample.seq] += sample.seq;
    bytes.clear();
    encoder.add(sample, bytes);
    ByteReader input(bytes);
    decoder.next(input);
  }
  CHECK(call_counts().allocations == before.allocations);
}

TEST_CASE("a layout that repeats a name or breaks a limit is refused") {
  CHECK_THROWS_WITH(share_labels({"a", "b", "a"}), "row label 'a' is repeated");
  CHECK_THROWS_WITH(share_labels({""}), "row label is empty");
  CHECK_THROWS_WITH(share_labels({std::string("a\0b", 3)}), has_text("NUL"));
  CHECK_THROWS_WITH(share_schema({"s", {gauge("a", "", ""), gauge("a", "", "")}}),
                    has_text("repeated"));
  CHECK_THROWS_WITH(share_schema({"s", {text("a", 4097, "")}}), has_text("limit of 4096"));
  CHECK_THROWS_WITH(share_schema({"s", {gauge("a", "", "", Type{99})}}), has_text("unknown type"));
  CHECK(share_labels({"a"}) == share_labels({"a"}));
}

}  // namespace
}  // namespace tessera::test
