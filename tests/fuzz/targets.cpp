#include "tests/fuzz/targets.hpp"

#include <map>

#include <tessera/csv.hpp>

#include "core/base/files.hpp"
#include "core/config/config.hpp"
#include "core/config/config_value.hpp"
#include "core/config/host_list.hpp"
#include "core/journal/journal.hpp"
#include "core/journal/reader.hpp"
#include "core/pipeline/latest.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"
#include "transport/native/protocol.hpp"

namespace tessera::test {
namespace {

using Inputs = std::vector<std::string>;
using transport::FrameType;

const Scratch& scratch() {
  static const Scratch folder;
  return folder;
}

std::string some_records(uint64_t seed) {
  RandomSamples source(seed);
  codec::Encoder encoder;
  std::string bytes;
  for (int i = 0; i < 6; ++i) {
    const Sample& sample = source.next();
    encoder.add(sample, bytes);
    if (i == 3) encoder.add(Loss{sample.set, 5, 9}, bytes);
  }
  return bytes;
}

/// Takes a peer's sample as far as a collector does, and requires that a relay can pass it on.
class Collector {
 public:
  void take(const Sample& sample) {
    ledger.enter(sample.set, sample.seq);
    latest_.offer(sample, {1s}, pipeline::Moment::now());
    std::string bytes;
    if (sample.set->cell_count() < 1000)
      CsvLayout(*sample.set->schema).append(bytes, sample.view());
    bytes.clear();
    onward_.add(sample, bytes);
    ByteReader input(bytes);
    try {
      if (!same_sample(*next_tier_.next(input).sample, sample)) abort();
    } catch (const FormatError&) {
      abort();
    }
  }

  journal::Ledger ledger;

 private:
  pipeline::Latest latest_;
  codec::Encoder onward_;
  codec::Decoder next_tier_;
};

bool run_wire(std::string_view input) try {
  codec::Decoder decoder({100, 20'000, 1 << 20});
  Collector collector;
  while (const auto header = transport::parse_frame_header(input)) {
    ByteReader whole(input.substr(header->size));
    ByteReader payload(whole.bytes(header->payload_size));
    input = whole.rest();
    if (header->type == FrameType::hello) transport::parse_hello(payload.rest());
    if (header->type == FrameType::welcome) transport::parse_welcome(payload.rest());
    if (header->type == FrameType::ack) transport::parse_ack(payload.rest());
    if (header->type == FrameType::keep_alive) transport::parse_keep_alive(payload.rest());
    if (header->lists_nodes()) transport::parse_node_times(payload.rest());
    if (header->type == FrameType::holdings) transport::parse_holdings(payload.rest());
    if (header->type == FrameType::holes)
      transport::parse_holdings(transport::answer_holes(payload.rest(), collector.ledger));
    for (codec::Entry entry; header->is_data() && (entry = decoder.next(payload));) {
      entry.sample != nullptr ? collector.take(*entry.sample) : collector.ledger.enter(*entry.loss);
    }
  }
  return !collector.ledger.totals().empty();
} catch (const FormatError&) {
  return false;
}

Inputs wire_seeds() {
  Inputs seeds(3);
  for (uint64_t seed = 0; seed < seeds.size(); ++seed) {
    put_frame(seeds[seed], FrameType::hello, encode(transport::Hello{"node", 1s, 1s, 1s}));
    put_frame(seeds[seed], FrameType::ack, encode(transport::Ack{1, 1s}));
    put_frame(seeds[seed], FrameType::delays, transport::encode(transport::NodeTimes{{"n1", 1s}}));
    put_frame(seeds[seed], FrameType::data, some_records(seed));
    const journal::Ledger::Span hole{"node", "set", 1, {2, 5}};
    put_frame(seeds[seed], FrameType::holes, transport::encode_holes({&hole, 1}));
  }
  return seeds;
}

/// The first byte says what the rest is. A fuzzer cannot find checksums, so two of the three
/// kinds are given right ones.
bool run_journal(std::string_view input) try {
  if (input.empty()) return false;
  const char kind = input[0];
  input.remove_prefix(1);
  scratch().remove("journal");
  std::string bytes = journal::file_header(1);
  if (kind == 'b') {
    std::string block = std::string(journal::block_header_size, '\0').append(input);
    journal::seal_block(block, 0, 1);
    bytes += block;
  } else if (kind == 'c') {
    put_word(bytes, journal::checksum(input));
    bytes += input;
  } else {
    bytes = input;
  }
  scratch().write(kind == 'c' ? "journal/checkpoint" : "journal/0000000001.segment", bytes);

  journal::Journal opened({scratch() / "journal", 1 << 20}, {"sink"}, [](const Sample&) {}, [] {});
  journal::Reader reader(opened.segments(), opened.cursor("sink"));
  while (reader.next()) {
  }
  opened.trim();
  return !opened.ledger().totals().empty();
} catch (const journal::NewerFormat&) {
  return false;
}

Inputs journal_seeds() {
  run_journal("b" + some_records(1));
  const std::string checkpoint = slurp(scratch() / "journal/checkpoint");
  return {"b" + some_records(2), "s" + slurp(scratch() / "journal/0000000001.segment"),
          "c" + checkpoint.substr(journal::file_header_size + sizeof(uint32_t))};
}

/// The first byte chooses between tesserad.json and a plugin file.
bool run_config(std::string_view input) try {
  if (input.empty()) return false;
  const bool is_main = input[0] == 'm';
  scratch().write("config/tesserad.json", is_main ? input.substr(1) : "{}");
  scratch().write("config/plugins.d/a.json",
                  is_main ? R"({"plugin": "", "enabled": false})" : input.substr(1));
  load_config(scratch() / "config", "nid00042");
  return true;
} catch (const UsageError&) {
  return false;
}

Inputs config_seeds() {
  return {R"(m{"producer": "a", "component_id": 7, "nice": 1, "cpu_affinity": ["0-3,8", 9], // note
              "listen": ["[::1]:4110"], "security": {"insecure": true}, /* "stores": [] */
              "forward": {"to": "m:1", "every": "1.5s", "spread": true, "timeout": "1m 2s"},
              "journal": {"max_size": "64MiB"}, "root": "$${a}\u00e9",})",
          R"(p{"plugin": "x", "interval": "10ms", "offset": "-1ms", "max_memory": "1G",
              "enabled": true, "isolate": false, "nodes": ["nid[00001-00012,00600]", "r[1-4]n[01-32]"]})"};
}

constexpr std::pair<const char*, const char*> proc_files[] = {
    {"meminfo", "meminfo"},       {"vmstat", "vmstat"},       {"loadavg", "loadavg"},
    {"cpustat", "stat"},          {"netdev", "net/dev"},      {"diskstats", "diskstats"},
    {"interrupts", "interrupts"}, {"pressure", "pressure/io"}};

/// The first byte chooses the sampler. Form feeds separate its file's successive contents.
bool run_proc(std::string_view input) {
  if (input.empty()) return false;
  const auto [plugin, file] =
      proc_files[static_cast<unsigned char>(input[0]) % std::size(proc_files)];
  // A library that is unloaded would take its coverage counters with it.
  static std::map<std::string, Library> loaded;
  loaded.try_emplace(plugin, build_path(fmt::format("lib/tessera/{}.so", plugin)));

  std::optional<SamplerRig> rig;
  bool sampled = false;
  for (size_t at = 1, end = 0; at <= input.size(); at = end + 1) {
    end = std::min(input.find('\f', at), input.size());
    scratch().write(fmt::format("root/proc/{}", file), input.substr(at, end - at));
    try {
      if (!rig) rig.emplace(plugin, scratch() / "root");
      sampled = !rig->sample_all().empty();
    } catch (const std::runtime_error& error) {
      // A mistake of the sampler's own must not pass for a fault of the file's.
      const std::string_view cause = error.what();
      for (const char* mistake : {"no such row", "no such element", "_M_range_check", "substr"}) {
        if (cause.find(mistake) != std::string_view::npos) throw;
      }
    }
  }
  return sampled;
}

Inputs proc_seeds() {
  return {"0MemTotal: 5 kB\nHugePages_Free:7\n\fA: 1\n",
          "1nr_dirty 1\npgfault 2\n",
          "20.21 0.37 0.39 1/719 19737\n",
          "3cpu  1 2 3 4\ncpu0 1 2\nintr 5 0\nctxt 6\n\fcpu 1\ncpu1 2\n",
          "4Inter-|\n eth0:1 2 3\n lo: 4 5\n",
          "5   8  0 sda 1 2 3 4 5 6 7 8 9 10 11\n",
          "6  CPU0 CPU1\n  0:  1  2  IO-APIC 2-edge timer\nERR: 3\n",
          "7some avg10=0.10 avg60=0.20 avg300=0.30 total=4\nfull avg10=0.00 total=5\n"};
}

}  // namespace

const std::vector<FuzzTarget>& fuzz_targets() {
  static const std::vector<FuzzTarget> all = [] {
    std::vector<FuzzTarget> targets = peer_targets();
    targets.push_back(csv_target());
    targets.push_back(history_target());
    targets.push_back(kmsg_target());
    std::ranges::move(event_targets(), std::back_inserter(targets));
    targets.insert(targets.end(), {{"wire", run_wire, wire_seeds},
                                   {"journal", run_journal, journal_seeds},
                                   {"config", run_config, config_seeds},
                                   {"proc", run_proc, proc_seeds}});
    return targets;
  }();
  return all;
}

}  // namespace tessera::test
