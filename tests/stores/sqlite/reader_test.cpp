// What the reader of SQLite databases finds, and how much work that takes.
#include <json/reader.h>

#include <sqlite3.h>

#include <algorithm>
#include <random>
#include <tuple>

#include "core/base/error.hpp"
#include "stores/readers.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using analysis::SampleHead;
using analysis::Selection;

bool is_of_job_7(const SampleHead& head) {
  return head.job_id == "7";
}

Schema cpus() {
  return {"cpus", wide_schema("", 60).metrics, "cpu", {counter("user", "", "")}};
}

struct Stored {
  Stored() = default;
  /// Nodes n000 and so on, each with a sample a second from second 1.
  Stored(int nodes, int seconds) {
    for (int node = 0; node < nodes; ++node) {
      Sample sample = sample_of({.schema = cpus(),
                                 .labels = {"cpu0", "cpu1"},
                                 .time = 1s + Nanos(node * 37 % 101),
                                 .producer = fmt::format("n{:03}", node),
                                 .job_id = std::to_string(node)});
      for (int left = seconds; left > 0; --left, ++sample.seq, sample.time += 1s) {
        store->write(sample);
      }
    }
    store->commit("c");
  }

  std::vector<Sample> read(const Selection& selection, bool only_job_7 = false) const {
    std::vector<Sample> samples;
    stores::open_reader({path})->read(selection, {[&](Sample& sample) {
                                                    samples.push_back(std::move(sample));
                                                    return true;
                                                  },
                                                  only_job_7 ? is_of_job_7 : nullptr});
    return samples;
  }

  Scratch scratch;
  std::string path = scratch / "db";
  StoreRig store{"sqlite", {"path=" + path}};
};

/// The steps of SQLite's virtual machine, over all connections that `action` opens.
uint64_t work_of(const std::function<void()>& action) {
  static uint64_t steps = 0;
  using Extension = int (*)(sqlite3*, char**, const sqlite3_api_routines*);
  const Extension watch = [](sqlite3* database, char**, const sqlite3_api_routines*) {
    const auto count = [](void*) {
      ++steps;
      return 0;
    };
    sqlite3_progress_handler(database, 1, count, nullptr);
    return SQLITE_OK;
  };
  steps = 0;
  sqlite3_auto_extension(reinterpret_cast<void (*)()>(watch));
  action();
  sqlite3_reset_auto_extension();
  return steps;
}

uint64_t work_of_reading(const Stored& stored, const Selection& selection, size_t samples,
                         bool only_job_7 = false) {
  return work_of([&] { CHECK(stored.read(selection, only_job_7).size() == samples); });
}

TEST_CASE("reading a few nodes takes no more work among more nodes, or with more history") {
  const Stored small(10, 100);
  const Stored crowded(200, 100);
  const Stored old(10, 2000);
  for (const auto& [list, nodes] : {std::pair{"n005", 1}, {"n[001,004-005],n008,n999,login", 4}}) {
    for (const bool newest_first : {false, true}) {
      const auto last_minute = [&, list = list](Nanos end) {
        return Selection{.schema = "cpus",
                         .period = {.since = end - 59s},
                         .nodes = HostList(list),
                         .newest_first = newest_first};
      };
      CAPTURE(list, newest_first);
      const size_t samples = size_t{60} * nodes;
      const uint64_t work = work_of_reading(small, last_minute(100s), samples);
      CHECK(work > samples);
      CHECK(work_of_reading(crowded, last_minute(100s), samples) < work * 5 / 4);
      CHECK(work_of_reading(old, last_minute(2000s), samples) < work * 5 / 4);
    }
  }
}

TEST_CASE("summaries, sightings and the manual's SQL take no more work with more history") {
  const auto works = [](int seconds) {
    const Stored stored(5, seconds);
    const auto store = stores::open_reader({stored.path});
    const int since = seconds - 9;
    const auto count = [&](const std::string& from, const std::string& expected) {
      return work_of([&] {
        CHECK(sql_rows(stored.path, fmt::format("SELECT count(*) FROM {} >= {}", from, since)) ==
              Words{expected});
      });
    };
    return std::vector{
        work_of([&] {
          CHECK(store->schemas().at(0).first == 1s);
          CHECK(store->schemas().at(0).last == std::chrono::seconds(seconds) + 74ns);
        }),
        work_of([&] {
          const auto seen = store->find_row("cpus", "cpu1", {std::chrono::seconds(since) + 1ns});
          REQUIRE(seen.size() == 5);
          CHECK(seen[0].first == std::chrono::seconds(since + 1));
          CHECK(seen[1].first == std::chrono::seconds(since) + 37ns);
        }),
        count("cpus WHERE time_ns / 1000000000", "50"),
        count(
            "cpus AS s JOIN cpus__rows AS r USING (producer, set_name, epoch, seq, time_ns) WHERE "
            "r.time_ns / 1000000000 = s.time_ns / 1000000000 AND s.time_ns / 1000000000",
            "100")};
  };
  const std::vector<uint64_t> young = works(20);
  const std::vector<uint64_t> old = works(1000);
  for (size_t i = 0; i < young.size(); ++i) {
    CAPTURE(i);
    CHECK(old[i] < young[i] * 5 / 4);
  }
}

TEST_CASE("the values of another job's samples are not read") {
  const Stored stored(100, 50);
  const Selection job{.schema = "cpus"};
  const uint64_t work = work_of_reading(stored, job, 50, true);
  Selection one_metric = job;
  one_metric.metrics = {"m0"};
  CHECK(work < work_of_reading(stored, one_metric, 50, true) * 5 / 4);
}

TEST_CASE("any selection gives what filtering and sorting all samples would") {
  using Identity = std::tuple<int64_t, std::string, uint64_t>;
  std::mt19937 random(7);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  // Around the edges of seconds, also before 1970.
  const auto any_time = [&] {
    return pick(std::vector<Nanos>{-2s, -1s, 0s, 1s, 2s, 9s, 1h}) +
           pick(std::vector<Nanos>{-1ns, 0ns, 1ns, 500ms});
  };

  Stored stored;
  std::vector<Identity> all;
  for (uint64_t seq = 1; seq <= 300; ++seq) {
    const Nanos time = any_time();
    const std::string node = pick(Words{"a", "n1", "n10", "n2", "n02", "n3", "z", "\u00e9"});
    stored.store.write({.schema = {"cpus", {}, "cpu", {counter("user", "", "")}},
                        .values = {std::to_string(seq)},
                        .labels = {"cpu0"},
                        .seq = seq,
                        .time = time,
                        .producer = node,
                        .job_id = seq % 3 == 0 ? "7" : ""});
    all.emplace_back(time.count(), node, seq);
  }
  stored.store->commit("c");
  std::sort(all.begin(), all.end());

  size_t total = 0;
  for (int round = 0; round < 150; ++round) {
    Selection selection{.schema = "cpus", .newest_first = random() % 2 == 0};
    if (random() % 2 == 0) selection.period.since = any_time();
    if (random() % 2 == 0) selection.period.until = any_time();
    // The last list is too long to spell out.
    const std::string list =
        round % 30 == 0 ? "z,n[2-99999999999]"
                        : pick(Words{"", "n1", "n[1-10]", "\u00e9,a,a", "m,n[02-03],zz", "none"});
    if (!list.empty()) selection.nodes.emplace(list);
    const bool only_job_7 = random() % 3 == 0;

    std::vector<Identity> expected;
    for (const auto& [time, node, seq] : all) {
      if (Nanos(time) >= selection.period.since && Nanos(time) < selection.period.until &&
          (list.empty() || selection.nodes->contains(node)) && (!only_job_7 || seq % 3 == 0)) {
        expected.emplace_back(time, node, seq);
      }
    }
    if (selection.newest_first) std::reverse(expected.begin(), expected.end());
    std::vector<Identity> found;
    for (const Sample& sample : stored.read(selection, only_job_7)) {
      found.emplace_back(sample.time.count(), sample.set->producer.name,
                         sample.cells().as_unsigned(0));
    }
    CAPTURE(round, list);
    REQUIRE(found == expected);
    total += found.size();
  }
  CHECK(total > 3000);
}

TEST_CASE("component and app ids come back exactly, also beside metrics of their names") {
  Stored stored;
  const Schema schema{"s", {gauge("component_id", "", ""), gauge("app_id", "", "")}};
  const std::vector<std::pair<std::optional<uint64_t>, uint64_t>> ids = {
      {UINT64_MAX, UINT64_MAX - 1}, {std::nullopt, 0}, {0, 0}, {std::nullopt, 3}};
  for (size_t i = 0; i < ids.size(); ++i) {
    stored.store.write({.schema = schema,
                        .values = {"8", "9"},
                        .seq = i + 1,
                        .component_id = ids[i].first,
                        .app_id = ids[i].second});
  }
  stored.store->commit("c");
  const std::vector<Sample> samples = stored.read({.schema = "s"});
  REQUIRE(samples.size() == ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    CHECK(samples[i].set->producer.component_id == ids[i].first);
    CHECK(samples[i].app_id == ids[i].second);
    CHECK(samples[i].set->schema->metrics == schema.metrics);
    CHECK(samples[i].cells().as_unsigned(1) == 9);
  }
}

TEST_CASE("samples that are pruned during a read are left out, and no others") {
  const Stored stored(10, 2);
  Words found;
  stores::open_reader({stored.path})
      ->read({.schema = "cpus"}, {[&](const Sample& sample) {
               if (found.empty()) {
                 for (const std::string table : {"cpus", "cpus__rows"}) {
                   sql_rows(stored.path,
                            "DELETE FROM " + table + " WHERE seq = 1 AND producer < 'n009'");
                 }
                 sql_rows(stored.path, "VACUUM");
               }
               CHECK(sample.set->row_count() == 2);
               found.push_back(fmt::format("{}/{}", sample.set->producer.name, sample.seq));
               return true;
             }});
  REQUIRE(found.size() == 12);
  CHECK(Words(found.begin(), found.begin() + 3) == Words{"n000/1", "n009/1", "n000/2"});
}

}  // namespace
}  // namespace tessera::test
