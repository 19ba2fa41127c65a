// The decoders of the history store, behind the checksums that guard them in its files.
#include "stores/history/chain.hpp"
#include "stores/history/compression.hpp"
#include "stores/history/rollup_block.hpp"
#include "tests/fuzz/targets.hpp"

namespace tessera::test {
namespace {

using namespace history;

const SchemaPtr& layout() {
  static const SchemaPtr schema = share_schema(
      {"s",
       {gauge("load", "", "", Type::f64), text("word", 9, "")},
       "cpu",
       {counter("user", "jiffies", ""), counter("idle", "jiffies", ""), gauge("g", "", "")}});
  return schema;
}

/// A block's three zstd frames are given as plain bytes, each after its length, so that mutations
/// reach what is inside them. This turns one form into the other.
std::string recoded(std::string_view block, bool compresses) {
  ByteReader input(block);
  const auto frame = [&](std::string_view bytes, std::string& out) {
    compresses ? compress({bytes}, out) : void(out += decompress(bytes, 1 << 20));
  };
  const auto columns = [&](std::string_view bytes) {
    ByteReader part(bytes);
    std::string out;
    for (int i = 0; i < 2; ++i) put_varint(out, part.varint());
    frame(part.rest(), out);
    return out;
  };
  std::string out;
  put_varint(out, input.varint());
  std::string names;
  frame(input.string(), names);
  put_string(out, names);
  put_string(out, columns(input.string()));
  return out + columns(input.rest());
}

/// The first byte chooses the decoder, and whether it drops a row and some cells.
bool run(std::string_view input) try {
  if (input.empty()) return false;
  const auto choice = static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  Projection projection = Projection::whole(layout());
  if (choice / 4 % 2 != 0) {
    projection.schema =
        share_schema({"s", {text("word", 20, "")}, "cpu", {layout()->row_metrics[1]}});
    projection.own = {{Projection::dropped, 0, 1}, {{2, 0}}};
    projection.row = {{Projection::dropped, 0, Projection::dropped}};
    projection.rows = {"cpu1"};
  }
  const Wanted wanted{[&](int64_t) { return &projection; }, {}, [](Nanos) { return Period(); }};
  const std::string node = "n1";
  std::vector<Sample> samples;
  std::vector<Rollup> rollups;
  switch (choice % 4) {
    case 0:
      ChainDecoder(node, wanted).decode(input, samples);
      break;
    case 1:
      samples = decode_block(input, node, projection, wanted, {});
      break;
    case 2:
      samples = decode_block(recoded(input, true), node, projection, wanted, {});
      break;
    default:
      decode_rollups(recoded(input, true), node, projection, wanted, rollups);
  }
  return !samples.empty() || !rollups.empty();
} catch (const FormatError&) {
  return false;
}

std::vector<std::string> seeds() {
  std::string row;
  ChainLink link;
  BlockBuilder builder;
  std::vector<Rollup> rollups;
  std::shared_ptr<const Sample> earlier;
  for (uint64_t seq = 1; seq <= 12; ++seq) {
    Sample sample{
        .seq = seq, .time = static_cast<int64_t>(seq) * 1min, .job_id = seq < 5 ? "7" : ""};
    sample.reset(make_set(
        {{"n1"}, "s", 1, 1min, layout(), share_labels({seq < 9 ? "cpu0" : "cpu2", "cpu1"})}));
    tessera_set cells = sample.writable();
    tessera_put(&cells, 0, std::bit_cast<uint64_t>(static_cast<double>(seq % 5) / 4));
    for (size_t cell = 1; cell < sample.set->cell_count(); ++cell) {
      if ((cell + seq) % 7 != 0)
        tessera_put(&cells, cell, cell % 2 == 0 ? seq * seq * cell : seq % 3);
    }
    const auto shared = std::make_shared<const Sample>(sample);
    builder.add(shared);
    analysis::roll_up({std::exchange(earlier, shared), shared}, rollups);
    append_to_chain(std::move(sample), 1, 1min, link, seq == 1, row);
  }
  const std::string block = builder.finish(cells_of_steady_sum(*layout()));
  std::vector<Block> rolled;
  code_rollups(rollups, false, rolled);
  const std::string forms[] = {row, block, recoded(block, false),
                               recoded(rolled.at(0).data, false)};
  std::vector<std::string> inputs;
  inputs.reserve(8);
  for (char choice = 0; choice < 8; ++choice) inputs.push_back(choice + forms[choice % 4]);
  return inputs;
}

}  // namespace

FuzzTarget history_target() {
  return {"history", run, seeds};
}

}  // namespace tessera::test
