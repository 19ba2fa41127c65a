// What a daemon makes of its nodes, with both clocks in the test's hand.
#include "core/pipeline/latest.hpp"

#include "core/base/files.hpp"
#include "core/pipeline/known_nodes.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using pipeline::Arrival;
using pipeline::Latest;
using pipeline::Moment;
using State = pipeline::Node::State;

constexpr Nanos year = 365 * 24h;
const Arrival live{.delay = 1s};
const Arrival backlog{.delay = 1s, .backlog = true};

/// The one node, "node", has sets with an interval of 1 s.
struct Collector {
  struct Held {
    uint64_t seq = 0;
    bool stale = false;
    bool operator==(const Held&) const = default;
  };

  Held offer(uint64_t epoch, uint64_t seq, Nanos ahead, const Arrival& arrival = live,
             const std::string& set = "s") {
    Sample sample{.seq = seq, .time = now.wall + ahead};
    sample.reset(plain_set(set, 1, epoch));
    latest.offer(sample, arrival, now);
    return held(set);
  }
  Held held(const std::string& set = "s") {
    latest.forget_sets(now, [](const SetInfo&) { return false; });
    Held found;
    latest.for_each(now, [&](const Latest::Entry& entry) {
      if (entry.sample.set->name == set) found = {entry.sample.seq, entry.stale};
    });
    return found;
  }
  void wait(Nanos time) { now = {now.steady + time, now.wall + time}; }
  const pipeline::Node& node() { return *latest.find_node("node"); }
  State state() { return node().state(now.steady); }

  Latest latest{{.silent_after = 1min}};
  Moment now{steady_now(), 57 * year};
};
using Held = Collector::Held;

TEST_CASE_METHOD(Collector, "latest values never move backwards, and a late backlog is stale") {
  CHECK(offer(1, 5, -5'000s, backlog) == Held{5, true});
  CHECK(offer(1, 9, 0s, backlog) == Held{9, false});
  CHECK(offer(1, 7, 1s) == Held{9, false});
  CHECK(offer(2, 50, -1'000s) == Held{9, false});
  CHECK(offer(1, 10, 10'000s) == Held{10, false});
  CHECK(offer(3, 1, 0s) == Held{1, false});  // the clock had been wrong
}

TEST_CASE_METHOD(Collector, "a live sample is fresh whatever its stamp, and goes stale on time") {
  const Nanos ahead = GENERATE(as<Nanos>(), -57 * year, -25h, 0s, year);
  CHECK(offer(1, 1, ahead) == Held{1, false});
  wait(5s);
  CHECK(held() == Held{1, false});
  wait(1s);
  CHECK(held() == Held{1, true});
}

TEST_CASE_METHOD(Collector, "a snapshot keeps its values while newer samples come") {
  Sample sample{.time = now.wall};
  sample.reset(plain_set("s", 1, 1));
  const auto offer_value = [&](uint64_t value) {
    ++sample.seq;
    sample.words[0] = value;
    latest.offer(sample, live, now);
  };
  const auto value_in = [](const std::vector<Latest::Snapshot>& snapshots) {
    Sample held;
    snapshots.at(0).unpack_into(held);
    return held.words.at(0);
  };
  offer_value(7);
  const auto earlier = latest.remote_snapshots();
  offer_value(uint64_t{1} << 40);
  CHECK(value_in(earlier) == 7);
  CHECK(value_in(latest.remote_snapshots()) == uint64_t{1} << 40);
}

TEST_CASE("a node counts as slowed once it is held while late, and a burst does not undo that") {
  pipeline::Node node{.interval = 1s, .delay = 1s};
  const auto is_slowed_after_hold = [&](Nanos now, Nanos lateness) {
    node.lateness = lateness;
    node.note_held(now);
    return node.is_slowed(now);
  };
  CHECK_FALSE(is_slowed_after_hold(1h, 6900ms));
  CHECK(is_slowed_after_hold(1h + 1s, 7100ms));
  CHECK(is_slowed_after_hold(1h + 2s, 6900ms));
  CHECK_FALSE(is_slowed_after_hold(1h + 11s, 1s));
}

TEST_CASE_METHOD(Collector, "a late sample makes a node slowed only shortly after it was held") {
  offer(1, 1, 0s);
  latest.find_node("node")->note_held(now.steady);
  const Nanos pause = GENERATE(as<Nanos>(), 9s, 11s);
  wait(pause);
  offer(1, 2, -8s);
  CHECK(node().is_slowed(now.steady) == (pause == 9s));
}

TEST_CASE_METHOD(Collector, "a node that boots into 1970 takes the place of its earlier self") {
  offer(1, 500, 0s);
  wait(40s);
  CHECK(offer(2, 1, -now.wall + 20s) == Held{1, false});
}

TEST_CASE_METHOD(Collector,
                 "a wrong clock is found from live samples, and cleared by a right one") {
  const Nanos ahead = GENERATE(as<Nanos>(), -50 * year, -2min, 2min, year);
  uint64_t seq = 1;
  for (; seq <= 10; ++seq, wait(1s)) offer(1, seq, ahead);
  CHECK(node().clock.offset() == ahead);
  CHECK(offer(1, ++seq, ahead, backlog).stale == false);
  wait(10s);
  offer(1, ++seq, 0s);
  CHECK(node().clock.offset() == 0ns);
}

TEST_CASE_METHOD(Collector, "a backlog is not taken for a wrong clock, even if it is not marked") {
  for (uint64_t seq = 1; seq <= 100; ++seq, wait(1s)) {
    offer(1, seq, -1h + static_cast<int64_t>(seq) * 3s);
    REQUIRE(node().clock.offset() == 0ns);
  }
}

TEST_CASE_METHOD(Collector, "a node is silent from a minute after its due time until it returns") {
  offer(1, 1, 0s);
  wait(62s);
  CHECK(state() == State::reporting);
  wait(1s);
  CHECK(state() == State::silent);
  wait(year);
  CHECK(held() == Held{1, true});
  CHECK(state() == State::silent);

  // A set that stays away while its node is there is forgotten.
  offer(1, 1, 0s, live, "other");
  CHECK(state() == State::reporting);
  CHECK(held() == Held{});
}

TEST_CASE_METHOD(Collector, "a node has moved only while a partner has heard from it since") {
  offer(1, 1, 0s);
  wait(30s);
  latest.note_partner_expects("node", now.steady - 40s, now.steady);
  CHECK(state() == State::reporting);
  latest.note_partner_expects("node", now.steady + 2s, now.steady);
  wait(62s);
  CHECK(state() == State::moved);
  wait(1s);
  CHECK(state() == State::silent);
}

TEST_CASE("a node's new interval outlasts a crash of its collector") {
  const Scratch journal;
  Collector before;
  before.now = Moment::now();
  {
    pipeline::KnownNodes nodes(journal.path(), before.latest);
    before.offer(1, 7, 0s);
    nodes.save(before.now);
    before.wait(20s);
    SetInfo slow = *plain_set("s", 1, 2);
    slow.interval = 5min;
    Sample sample{.seq = 1, .time = before.now.wall};
    sample.reset(make_set(std::move(slow)));
    before.latest.offer(sample, live, before.now);
    nodes.save_if_changed(before.now);
  }
  Collector after;
  const pipeline::KnownNodes nodes(journal.path(), after.latest);
  after.wait(4min);
  CHECK(after.node().interval == 5min);
  CHECK(after.state() != State::silent);
}

TEST_CASE("a damaged file of known nodes stops nothing") {
  const Scratch journal;
  Collector before;
  before.now = Moment::now();
  before.offer(1, 7, 0s);
  pipeline::KnownNodes(journal.path(), before.latest).save(before.now);
  const std::string whole = slurp(journal / "nodes");
  for (size_t size = 0; size <= whole.size(); ++size) {
    journal.write("nodes", whole.substr(0, size));
    Collector after;
    after.now = Moment::now();
    pipeline::KnownNodes nodes(journal.path(), after.latest);
    CHECK(nodes.was_loaded() == (size == whole.size()));
    CHECK(after.held().seq == (size == whole.size() ? 7 : 0));
  }
}

}  // namespace
}  // namespace tessera::test
