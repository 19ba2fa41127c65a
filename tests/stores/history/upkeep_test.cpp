// What a history store deletes, and what it answers then.
#include <sys/mount.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "core/base/files.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/stores/history/fixture.hpp"

namespace tessera::test {
namespace {

using analysis::Statistic;

/// An hour of values that do not compress: about 480 kB.
Samples noise(Nanos start) {
  std::mt19937_64 random(start.count());
  Sample sample = sample_of({wide_schema("noise", 150), Words(150, "0")});
  Samples samples;
  for (Nanos time = start; time < start + 1h; time += 10s) {
    sample.seq = static_cast<uint64_t>(time / 10s);
    sample.time = time;
    std::generate_n(sample.words.begin(), 150, std::ref(random));
    samples.push_back(sample);
  }
  return samples;
}

TEST_CASE_METHOD(HistorySite,
                 "history keeps raw samples for 30 days, and rollups for a year and for ever") {
  StoreRig store = open();
  append(store, meter("n1", midnight, 2h));
  finish_hours(store);
  const auto after = [&](Nanos time, const char* tier) {
    pass(time);
    return settles(store, [&](const StoreHealth&) { return files(tier).empty(); });
  };
  // A later day shows that the store has looked at the ages.
  pass(29 * day);
  append(store, meter("n1", midnight + 29 * day, 1min));
  finish_hours(store);
  CHECK(count("meter") == 121);
  pass(2 * day);
  REQUIRE(settles(store, [&](const StoreHealth&) { return files("raw").size() == 1; }));
  CHECK(ask({.selection = {.schema = "meter", .newest_first = true}, .limit = 1}).notes.empty());

  REQUIRE(after(31 * day, "raw"));
  const analysis::Selection first_day{"meter", {midnight, midnight + day}};
  const Samples rates = ask({first_day, {}, true, 5min}).samples;
  REQUIRE(rates.size() == 24);
  CHECK(rates[7].cells().as_double(0) == 1);
  CHECK(rates[7].cells().as_double(1) == 37);
  CHECK_THROWS_WITH(ask({first_day}),
                    has_text("raw samples from 2025-12-25T00:00:00.000Z to 2025-12-26"));
  CHECK_THROWS_WITH(ask({first_day, {}, false, 1min}), has_text("--every 5m"));
  CHECK_THROWS_WITH(ask({first_day, {}, true, 5min, Statistic::max}),
                    has_text("least and most of rates"));
  CHECK_THROWS_WITH(ask({first_day, "7", false, 5min}), has_text("--job"));
  CHECK_THAT(ask({{"meter"}}).notes, has_text("have been deleted"));
  const Answers cut = ask({{"meter", {midnight + 7min, midnight + 20min}}, {}, false, 5min});
  CHECK(cut.samples.size() == 2);
  CHECK_THAT(cut.notes, has_text("left out"));

  REQUIRE(after(366 * day, "5m"));
  CHECK_THROWS_WITH(ask({first_day, {}, false, 5min}), has_text("--every 1h"));
  const Samples peaks = ask({first_day, {}, false, 1h, Statistic::max}).samples;
  REQUIRE(peaks.size() == 2);
  CHECK(peaks[1].words[1] == 59);
  CHECK(evicted == 0);
}

TEST_CASE_METHOD(HistorySite, "no wrong clock makes history delete early, or keep for ever") {
  StoreRig store = open();
  for (const Nanos start : {Nanos(), midnight, midnight + 3650 * day})
    append(store, meter(std::to_string(start / 1s), start, 10min));
  finish_hours(store);
  step_wall(3650 * day);
  append(store, meter("later", midnight + day, 1min));
  finish_hours(store);
  CHECK(count("meter") == 31);
  step_wall(-7300 * day);
  pass(31 * day);
  CHECK(settles(store, [&](const StoreHealth&) { return files("raw").empty(); }));
}

TEST_CASE_METHOD(HistorySite,
                 "a backlog adds to rollups whose raw samples are gone, and a repeat does not") {
  copy_in(meter("n1", midnight, 30min));
  std::filesystem::remove_all(path + "/raw");
  for (int copies = 0; copies < 2; ++copies) {
    copy_in(meter("n1", midnight + 20min, 40min));
    for (const Nanos step : {Nanos(1h), Nanos(20min)}) {
      const Samples means = ask({{"meter"}, {}, false, step}).samples;
      REQUIRE(std::ssize(means) == 1h / step);
      CHECK(means[means.size() / 2].cells().as_double(1) == 29.5);
    }
  }
}

TEST_CASE_METHOD(HistorySite,
                 "rollups that were made before a kind was corrected give way to raw samples") {
  const auto write = [&](const Metric& metric, Nanos start) {
    Samples samples;
    for (Nanos time = start; time < start + 10min; time += 1min) {
      samples.push_back(sample_of({{"pulled", {metric}},
                                   {std::to_string(time / 1s)},
                                   {},
                                   static_cast<uint64_t>(time / 1min),
                                   time}));
    }
    copy_in(samples);
  };
  write(gauge("bytes", "", ""), midnight);
  write(counter("bytes", "", ""), midnight + day);
  const analysis::Query query{{"pulled"}, {}, true, 1h};
  const Samples rates = ask(query).samples;
  REQUIRE(rates.size() == 2);
  CHECK(rates[0].cells().as_double(0) == 1);
  std::filesystem::remove(path + "/raw/2025-12-25.db");
  CHECK_THROWS_WITH(ask(query), has_text("another kind"));
}

TEST_CASE_METHOD(HistorySite,
                 "history deletes its oldest raw days before its disk is full, and counts them") {
  const std::string disk = scratch / "disk";
  make_directories(disk);
  if (!enter_private_mounts() || mount("small", disk.c_str(), "tmpfs", 0, "size=12m") != 0)
    SKIP_TEST("making a small disk needs root");
  const std::shared_ptr<void> unmount(nullptr, [&](void*) { umount2(disk.c_str(), MNT_DETACH); });
  constexpr int64_t days = 26;
  {
    StoreRig store = open();
    for (int64_t number = 0; number < days; number += 2) {
      for (const int64_t one : {number, number + 1})
        evicted += append(store, noise(midnight + one * day)).evicted;
      finish_hours(store);
      CHECK(std::filesystem::space(disk).available > 0);
    }
    pass(1min);
    REQUIRE(settles(store, [&](const StoreHealth&) {
      return bytes() <= (12 << 20) / 10 * 9 && evicted == 360 * (days - files("raw").size());
    }));
    CHECK(evicted > 0);
    CHECK(files("raw").back() == "2026-01-19.db");
    CHECK(files("5m").size() == days);
    CHECK(count("noise") == 360 * files("raw").size());
  }

  // Something else takes all that is left.
  const size_t kept = files("raw").size();
  std::ofstream filler(disk + "/filler");
  for (const std::string block(4096, 'x'); filler << block << std::flush;) continue;
  StoreRig store = open();
  CHECK(append(store, meter("n1", midnight + days * day, 10min)).evicted > 0);
  CHECK(count("meter") == 10);
  CHECK(files("raw").size() + 5 > kept);
}

TEST_CASE_METHOD(HistorySite, "history says how long its room lasts") {
  // 150 values a second, at the 0.3 bytes that it assumes at first.
  StoreRig store = open({"max_size=100MiB"});
  const StoreHealth health = append(store, noise(midnight));
  REQUIRE(health.holds);
  CHECK(to_seconds(*health.holds) == Approx((100 << 20) / (0.3 * 150)).epsilon(0.05));
  CHECK(health.problem.empty());
  finish_hours(store);
  pass(1min);
  append(store, {noise(midnight + 1h).front()});
  CHECK(settles(store, [&](const StoreHealth& later) {
    return later.holds && later.holds < *health.holds / 2;
  }));
}

TEST_CASE_METHOD(HistorySite, "history refuses options and places that cannot work") {
  CHECK_THROWS_WITH(open({"raw_age=400d"}), has_text("five_minute_age is shorter than raw_age"));
  CHECK_THROWS_WITH(open({"disk_share=100"}), has_text("disk_share"));
  set_file_system(0x6969);
  CHECK_THROWS_WITH(open(), has_text("is on NFS"));
  CHECK(!path_exists(path));
  set_file_system(0);

  copy_in(meter("n1", midnight, 1min));
  sql_rows(path + "/head.db", "PRAGMA user_version = 2");
  CHECK_THROWS_WITH(open(), has_text("has format 2"));
  CHECK_THROWS_WITH(count("meter"), has_text("has format 2"));
  CHECK_THROWS_WITH(test::ask(scratch.path(), {{"meter"}}), has_text("holds no history store"));
}

TEST_CASE_METHOD(HistorySite, "history notices that its directory is gone") {
  {
    StoreRig store = open();
    append(store, meter("n1", midnight, 1min));
    std::filesystem::remove_all(path);
    CHECK_THROWS_WITH(append(store, meter("n1", midnight + 1min, 1min)),
                      has_text("moved or deleted"));
  }
  CHECK(open()->cursor().empty());
}

}  // namespace
}  // namespace tessera::test
