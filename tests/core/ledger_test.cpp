#include "core/journal/ledger.hpp"

#include <set>
#include <thread>

#include "core/model/runs.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

using journal::Ledger;

std::string bytes_of(const Ledger::Snapshot& snapshot) {
  std::string bytes;
  snapshot(bytes);
  return bytes;
}

journal::SeqRanges seqs(uint64_t first, uint64_t last) {
  journal::SeqRanges ranges;
  ranges.add(first, last);
  return ranges;
}

/// Missing, lost, at a partner and unconfirmed.
using Counts = std::vector<uint64_t>;
Counts counts_of(const Ledger& ledger, bool has_partners = true) {
  const Ledger::Totals totals = ledger.totals(has_partners)["node"];
  return {totals.missing, totals.lost, totals.at_partner, totals.unconfirmed};
}

TEST_CASE("ranges of seq agree with a plain set") {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    journal::SeqRanges ranges;
    std::set<uint64_t> plain;
    for (int step = 0; step < 40; ++step) {
      const uint64_t first = 1 + random() % 100;
      const uint64_t last = first + random() % 4;
      const size_t before = plain.size();
      for (uint64_t seq = first; seq <= last; ++seq) plain.insert(seq);
      REQUIRE(ranges.add(first, last) == plain.size() - before);
    }
    const auto starts = std::count_if(plain.begin(), plain.end(),
                                      [&](uint64_t seq) { return !plain.contains(seq - 1); });
    REQUIRE(ranges.ranges().size() == static_cast<size_t>(starts));
    REQUIRE(ranges.count() == plain.size());
    REQUIRE(ranges.highest() == *plain.rbegin());
  }
}

TEST_CASE("a sample reported dropped is lost only if it comes by no other way") {
  journal::Ledger ledger;
  const SetPtr set = plain_set("s", 1);
  ledger.enter(set, 10);
  ledger.enter(Loss{set, 3, 6});
  CHECK(ledger.enter(set, 4));
  CHECK_FALSE(ledger.enter(plain_set("s", 2), 4));  // declared anew, in the same epoch
  CHECK(ledger.totals()["node"].lost == 3);
  CHECK(ledger.totals()["node"].missing == 5);
}

TEST_CASE("a set that is quiet for months has no gap, unless its whole node was gone") {
  const bool is_heard = GENERATE(true, false);
  journal::Ledger ledger;
  const SetPtr events = plain_set("events", 1);
  const SetPtr busy = plain_set("busy", 1);
  ledger.enter(events, 1);
  const Nanos start = wall_now();
  for (int half_day = 1; half_day <= 200; ++half_day) {
    if (is_heard) ledger.enter(busy, half_day);
    ledger.expire(start + half_day * 12h);
  }
  CHECK(ledger.totals().contains("node") == is_heard);
  ledger.enter(events, 2);
  CHECK(ledger.totals()["node"].missing == (is_heard ? 0 : 1));
}

TEST_CASE("however many pulled copies leave holes, the forwarded samples in those are taken") {
  const SetPtr native = plain_set("s", 1);
  SetInfo info = *native;
  info.producer.run = copied_run;
  const SetPtr copy = make_set(info);
  journal::Ledger ledger;
  constexpr uint64_t last = 140'000;
  uint64_t taken = 0;
  for (uint64_t seq = 2; seq <= last; seq += 2) taken += ledger.enter(copy, seq) ? 1 : 0;
  CHECK(taken > 1000);
  for (uint64_t seq = 1; seq <= last; ++seq) taken += ledger.enter(native, seq) ? 1 : 0;
  CHECK(taken == last);
}

TEST_CASE("with partners, a hole is missing only once they have denied it") {
  Ledger ledger;
  const SetPtr set = plain_set("s", 1);
  for (const uint64_t seq : {1, 2, 20}) ledger.enter(set, seq);
  ledger.enter(Loss{set, 3, 4});
  CHECK(counts_of(ledger, false) == Counts{15, 2, 0, 0});
  CHECK(counts_of(ledger) == Counts{0, 2, 0, 15});

  const std::vector<Ledger::Span> holes = ledger.holes({}, 10);
  REQUIRE(holes.size() == 1);
  CHECK(holes[0].seqs == journal::SeqRanges::Range{5, 19});
  ledger.enter(set, 30);  // a hole that the question does not cover
  ledger.note_at_partner(holes[0], seqs(10, 25));
  CHECK(counts_of(ledger) == Counts{0, 2, 10, 14});
  ledger.confirm(holes[0]);
  CHECK(counts_of(ledger) == Counts{5, 2, 10, 9});

  // What a partner has is no repeat here.
  CHECK(ledger.enter(set, 10));
  CHECK(ledger.enter(set, 5));
  CHECK(counts_of(ledger) == Counts{4, 2, 9, 9});

  const std::string bytes = bytes_of(ledger.snapshot());
  ByteReader input(bytes);
  Ledger restarted;
  restarted.load(input);
  CHECK(counts_of(restarted) == Counts{4, 2, 9, 9});
  CHECK(counts_of(restarted, false) == Counts{13, 2, 9, 0});
}

TEST_CASE("a gap dates from the partners' denial, and a later failover does not renew it") {
  Ledger ledger;
  const SetPtr set = plain_set("s", 1);
  const Nanos start = wall_now();
  ledger.enter(set, 5);
  CHECK(ledger.totals(true)["node"].last_gap == 0ns);
  ledger.expire(start + 2h);
  ledger.confirm(ledger.holes({}, 1).at(0));
  CHECK(ledger.totals(true)["node"].last_gap == start + 2h);

  ledger.expire(start + 4h);
  ledger.enter(set, 10);
  const Ledger::Span hole = ledger.holes({}, 1).at(0);
  ledger.note_at_partner(hole, seqs(6, 9));
  ledger.confirm(hole);
  CHECK(counts_of(ledger) == Counts{4, 0, 4, 0});
  CHECK(ledger.totals(true)["node"].last_gap == start + 2h);
}

TEST_CASE("a hole that is filled does not renew an old loss, also after a restart") {
  Ledger ledger;
  const SetPtr set = plain_set("s", 1);
  const Nanos start = wall_now();
  ledger.expire(start - 3h);
  ledger.enter(Loss{set, 1, 2});
  ledger.expire(start);
  for (const uint64_t seq : {3, 5, 4}) ledger.enter(set, seq);
  CHECK(ledger.totals()["node"].last_gap == start - 3h);

  const std::string bytes = bytes_of(ledger.snapshot());
  ByteReader input(bytes);
  Ledger restarted;
  restarted.load(input);
  CHECK(restarted.totals()["node"].last_gap == start - 3h);
}

TEST_CASE("a snapshot has the ledger as it was, whatever changes while it is encoded") {
  const bool in_thread = GENERATE(false, true);
  std::mt19937 random(7);
  Ledger ledger;
  Nanos now = wall_now();
  const SetPtr model = plain_set("s", 1);
  const auto change = [&](int round) {
    SetInfo info = *model;
    // Producers come, and after 30 days without a sample they go.
    info.producer.name = "n" + std::to_string(round * 10 + random() % 50);
    info.name = "s" + std::to_string(random() % 3);
    info.epoch = random() % 2;
    const SetPtr set = make_set(info);
    const uint64_t seq = 1 + random() % 40;
    const Ledger::Span span{set->producer.name, set->name, set->epoch, {1, seq}};
    const auto kind = random() % 400;
    if (kind == 0) ledger.expire(now += 23h);
    if (kind < 20) return ledger.enter(Loss{set, seq, seq + 2});
    if (kind < 40) return ledger.note_at_partner(span, seqs(seq, seq));
    if (kind < 60) return ledger.confirm(span);
    ledger.enter(set, seq, now);
  };
  for (int round = 0; round < 80; ++round) {
    const std::string expected = bytes_of(ledger.snapshot());
    std::string bytes;
    const auto encode = [&, snapshot = ledger.snapshot()] { bytes = bytes_of(snapshot); };
    std::thread encoder = in_thread ? std::thread(encode) : std::thread();
    for (int step = 0; step < 300; ++step) change(round);
    in_thread ? encoder.join() : encode();
    REQUIRE(bool{bytes == expected});
    REQUIRE(bool{bytes != bytes_of(ledger.snapshot())});
  }
  CHECK_FALSE(ledger.totals().contains("n0"));
}

}  // namespace
}  // namespace tessera::test
