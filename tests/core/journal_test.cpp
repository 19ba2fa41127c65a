#include "core/journal/journal.hpp"

#include <filesystem>

#include "core/base/files.hpp"
#include "core/journal/reader.hpp"
#include "core/pipeline/admission.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using journal::Cursor;
using journal::Journal;

/// A journal that can be closed without warning, and opened again.
struct Rig {
  explicit Rig(uint64_t size) : max_bytes(size) { reopen(); }

  void reopen() {
    journal.reset();
    journal.emplace(
        journal::Options{folder.path(), max_bytes}, std::vector<std::string>{"forward"},
        [](const Sample&) {}, [] {});
  }
  Cursor& cursor() { return journal->cursor("forward"); }

  /// Reads and keeps up to `most` entries, as a sink would.
  std::vector<Sample> drain(size_t most = SIZE_MAX) {
    journal::Reader reader(journal->segments(), cursor());
    reader.seek(cursor().state().kept);
    std::vector<Sample> samples;
    for (codec::Entry entry; most-- > 0 && (entry = reader.next());) {
      if (entry.sample != nullptr) {
        samples.push_back(*entry.sample);
        upstream.enter(entry.sample->set, entry.sample->seq);
      } else {
        upstream.enter(*entry.loss);
      }
    }
    cursor().update([&](Cursor::State& state) { state.kept = reader.position(); });
    journal->trim();
    return samples;
  }

  Scratch folder;
  uint64_t max_bytes;
  std::optional<Journal> journal;
  journal::Ledger upstream;
};

void require_prefix(const std::vector<Sample>& read, const std::vector<Sample>& written) {
  REQUIRE(read.size() <= written.size());
  REQUIRE(std::equal(read.begin(), read.end(), written.begin(), same_sample));
}

TEST_CASE("through crashes, repeats and trimming, a sink gets each sample once and in order") {
  const uint64_t seed = GENERATE(1, 2, 3);
  CAPTURE(seed);
  RandomSamples source(seed);
  Rig rig(1 << 20);
  std::vector<Sample> written;
  std::vector<Sample> read;
  const auto drain = [&](size_t most) {
    for (Sample& sample : rig.drain(most)) read.push_back(std::move(sample));
  };
  for (int step = 0; step < 100; ++step) {
    for (size_t count = source.below(60); count > 0; --count) {
      REQUIRE(rig.journal->append(written.emplace_back(source.next())));
      REQUIRE_FALSE(rig.journal->append(written[source.below(written.size())]));
    }
    REQUIRE(rig.journal->flush());
    drain(source.below(100));
    if (source.below(10) == 0) rig.journal->settle();
    if (source.below(10) == 0) rig.reopen();
  }
  drain(SIZE_MAX);
  require_prefix(read, written);
  CHECK(read.size() == written.size());
  CHECK(list_directory(rig.folder.path()).size() <= 3);
}

TEST_CASE("whatever is evicted is counted and told, also through restarts") {
  const uint64_t seed = GENERATE(4, 5, 6);
  CAPTURE(seed);
  RandomSamples source(seed);
  Rig rig(256 << 10);
  uint64_t written = 0;
  uint64_t read = 0;
  for (int step = 0; step < 300; ++step) {
    for (int count = 0; count < 10; ++count) written += rig.journal->append(source.next()) ? 1 : 0;
    rig.journal->flush();
    rig.journal->trim();
    REQUIRE(rig.journal->size() <= rig.max_bytes + rig.max_bytes / 4);
    if (source.below(50) == 0) read += rig.drain(source.below(200)).size();
    if (source.below(50) == 0) rig.reopen();
  }
  read += rig.drain().size();
  const uint64_t dropped = rig.cursor().state().dropped;
  CHECK(dropped > 0);
  CHECK(read + dropped == written);
  CHECK(rig.upstream.totals()["node"].lost == dropped);
  CHECK(rig.upstream.totals()["node"].missing == 0);
}

TEST_CASE("damage anywhere in a segment costs only what follows it there, and is reported") {
  RandomSamples source(7);
  for (int round = 0; round < 40; ++round) {
    CAPTURE(round);
    Rig rig(64 << 20);
    std::vector<Sample> written;
    for (int i = 0; i < 20; ++i) {
      rig.journal->append(written.emplace_back(source.next()));
      rig.journal->flush();
    }
    const bool clean_stop = round % 2 == 0;
    if (clean_stop) rig.journal->settle();
    rig.journal.reset();

    const std::string path = journal::segment_path(rig.folder.path(), 1);
    std::string bytes = slurp(path);
    // The journal's id, in bytes 8 to 15, is the one thing that nothing depends on.
    const size_t place = round < 8 ? round : 16 + source.below(bytes.size() - 16);
    bytes[place] ^= 0x10;
    rig.folder.write("0000000001.segment", round % 3 == 0 ? bytes.substr(0, place + 1) : bytes);
    rig.reopen();
    CHECK(rig.journal->damaged_bytes() > 0);
    const Sample later = source.next();
    rig.journal->append(later);
    rig.journal->flush();

    std::vector<Sample> read = rig.drain();
    REQUIRE(same_sample(read.back(), later));
    read.pop_back();
    require_prefix(read, written);
    if (clean_stop) CHECK(read.size() + rig.cursor().state().dropped == written.size());
  }
}

TEST_CASE("a lost checkpoint is rebuilt, and a newer format is left alone") {
  RandomSamples source(8);
  Rig rig(1 << 20);
  const Sample sample = source.next();
  rig.journal->append(sample);
  rig.journal->settle();
  rig.folder.write("checkpoint", "not a checkpoint at all");
  rig.reopen();
  CHECK_FALSE(rig.journal->append(sample));

  std::string bytes = slurp(rig.folder / "checkpoint");
  rig.folder.write("checkpoint", bytes.replace(4, 4, "\x02\x00\xfd\xff", 4));
  CHECK_THROWS_WITH(rig.reopen(), has_text("journal format 2"));
  CHECK(slurp(rig.folder / "checkpoint") == bytes);
}

TEST_CASE("a segment number that would wrap is refused, in a checkpoint or a file's name") {
  Rig rig(1 << 20);
  std::string body;
  put_word(body, uint32_t{3});
  put_varint(body, 1);
  for (const uint32_t field : {UINT32_MAX, 7U, 0U}) put_word(body, field);
  journal::Ledger().snapshot()(body);
  std::string header = journal::file_header(1);
  put_word(header, journal::checksum(body));
  rig.folder.write("checkpoint", header + body);
  rig.folder.write("4294967295.segment", journal::file_header(1));
  rig.reopen();
  rig.journal->append(RandomSamples(14).next());
  rig.journal->flush();
  CHECK(rig.drain().size() == 1);
}

TEST_CASE("segments that a sink has passed are deleted even if no checkpoint can be written") {
  RandomSamples source(11);
  Rig rig(1 << 20);
  while (rig.journal->size() < 400'000) rig.journal->append(source.next());
  rig.journal->flush();
  rig.folder.write("checkpoint.new/in the way", "");
  rig.reopen();
  rig.drain();
  CHECK(rig.journal->size() < 150'000);
}

TEST_CASE("a backlog gets half of the speed that live data leaves a lagging sink") {
  RandomSamples source(12);
  Rig rig(64 << 20);
  while (rig.journal->size() < 100'000) rig.journal->append(source.next());
  pipeline::Admission admission(*rig.journal);
  size_t backlog = 0;
  for (int second = 0; second < 100; ++second) {
    rig.cursor().update([](Cursor::State& state) { state.bytes_read += 10'000; });
    admission.charge(7'000, false);
    for (; admission.admits_backlog(); backlog += 100) admission.charge(100, true);
  }
  CHECK(backlog == 100 * 1'500);
  CHECK(admission.admits_live());
  rig.cursor().update([](Cursor::State& state) { state.fault = "broken"; });
  CHECK(admission.admits_backlog());
}

TEST_CASE("peers wait for a working sink only until it has passed the oldest segments") {
  RandomSamples source(13);
  Rig rig(1 << 20);
  while (!rig.journal->nearly_full()) rig.journal->append(source.next());
  rig.journal->trim();
  CHECK(rig.cursor().state().dropped == 0);
  rig.drain(rig.journal->segments().oldest().entries);
  rig.drain(rig.journal->segments().oldest().entries);
  CHECK_FALSE(rig.journal->nearly_full());
}

TEST_CASE("damage to the open segment moves the journal on to a new one") {
  RandomSamples source(9);
  Rig rig(64 << 20);
  const auto add = [&] {
    rig.journal->append(source.next());
    rig.journal->flush();
  };
  add();
  add();
  std::filesystem::resize_file(journal::segment_path(rig.folder.path(), 1), 20);
  CHECK(rig.drain().empty());
  add();
  add();
  CHECK(rig.drain().size() == 1);
  CHECK(rig.cursor().state().dropped == 3);
}

TEST_CASE("a sink that keeps up gets each block from memory") {
  RandomSamples source(9);
  Rig rig(64 << 20);
  journal::Reader reader(rig.journal->segments(), rig.cursor());
  reader.seek(rig.cursor().state().kept);
  for (int round = 0; round < 50; ++round) {
    const Sample written = source.next();
    rig.journal->append(written);
    rig.journal->flush();
    std::filesystem::resize_file(journal::segment_path(rig.folder.path(), 1),
                                 journal::file_header_size);
    const codec::Entry entry = reader.next();
    REQUIRE(entry.sample != nullptr);
    REQUIRE(same_sample(*entry.sample, written));
  }
}

/// A set of which `changing` values move in each round, by up to `most`.
struct BusySet {
  Sample sample;
  size_t changing;
  uint64_t most;
};

// A model: over a third of meminfo and a quarter of vmstat change each second, and no CPU rests.
TEST_CASE("the default journal holds a day of the five basic samplers on 64 busy CPUs") {
  std::vector<std::string> cpus = {"cpu"};
  while (cpus.size() <= 64) cpus.push_back("cpu" + std::to_string(cpus.size() - 1));
  std::vector<BusySet> sets = {{{.set = plain_set("meminfo", 58)}, 22, 100'000},
                               {{.set = plain_set("vmstat", 200)}, 50, 30'000},
                               {{.set = plain_set("loadavg", 6)}, 3, uint64_t{1} << 48},
                               {{.set = plain_set("netdev", 64)}, 12, 100'000'000},
                               {{.set = plain_set("cpustat", 7, 1, cpus, 10)}, 5, 500'000}};
  for (BusySet& set : sets) set.sample.reset(set.sample.set);

  Rig rig(64 << 20);
  std::minstd_rand random(10);
  for (uint64_t second = 1; second <= 86'400; ++second) {
    for (auto& [sample, changing, most] : sets) {
      uint64_t* const cells = sample.words.data();
      for (size_t i = 0; i < changing; ++i)
        cells[2 * i] += 1 + (uint64_t{random()} << 31 ^ random()) % most;
      for (size_t cell = 7, end = 7 + 10 * sample.set->row_count(); cell < end; cell += 10) {
        const uint64_t bits = random();
        cells[cell] += 85 + bits % 10;         // user
        cells[cell + 2] += 1 + bits / 16 % 8;  // system
        cells[cell + 3] += bits / 256 % 2;     // idle
        cells[cell + 5] += bits / 512 % 2;     // irq
        cells[cell + 6] += bits / 1024 % 2;    // softirq
      }
      sample.seq = second;
      sample.time = second * 1s + Nanos(random() % 300'000);
      sample.duration = Nanos(20'000 + random() % 200'000);
      rig.journal->append(sample);
    }
    rig.journal->flush();
    if (second % 600 == 0) rig.journal->trim();
  }
  fmt::print("a day takes {} bytes\n", rig.journal->size());
  CHECK(rig.cursor().state().dropped == 0);
}

}  // namespace
}  // namespace tessera::test
