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

TEST_CASE_METHOD(HistorySite, "a rate from a sample that has been deleted outlasts a late sample") {
  Samples hourly;
  for (uint64_t hour = 0; hour < 4; ++hour) {
    hourly.push_back(sample_of({{"slow", {counter("bytes", "", "")}},
                                {std::to_string(hour * 7200)},
                                {},
                                hour + 1,
                                midnight - 2h + hour * 1h + 5s}));
    SetInfo set = *hourly.back().set;
    set.interval = 1h;
    hourly.back().set = make_set(std::move(set));
  }
  copy_in(hourly);
  REQUIRE(std::filesystem::remove(path + "/raw/2025-12-24.db"));
  copy_in({hourly[2]});
  const Samples rates = ask({{"slow"}, {}, true, 1h}).samples;
  REQUIRE(rates.size() == 3);
  CHECK(rates[1].cells().as_double(0) == 2);
}

TEST_CASE_METHOD(HistorySite, "a sample that comes again with other values changes nothing") {
  Samples samples = meter("n1", midnight, 2h);
  copy_in(samples);
  const Samples before = ask({{"meter"}}).samples;
  for (Sample& sample : samples) sample.words[1] = 77;
  copy_in(samples);
  CHECK(first_difference(ask({{"meter"}}).samples, before).empty());
}

TEST_CASE_METHOD(HistorySite, "the latest step is whole, and a slow set has a latest rate") {
  copy_in(meter("n1", midnight, 2h));
  const Samples hour = ask({.selection = {"meter"}, .step = 1h, .only_latest = true}).samples;
  REQUIRE(hour.size() == 1);
  CHECK(hour[0].cells().as_double(1) == 29.5);

  const Schema slow{"slow", {counter("bytes", "", "")}};
  copy_in({sample_of({slow, {"0"}, {}, 1, midnight}),
           sample_of({slow, {"5400"}, {}, 2, midnight + 30min})});
  const Samples rate = ask({.selection = {"slow"}, .rate = true, .only_latest = true}).samples;
  REQUIRE(rate.size() == 1);
  CHECK(rate[0].cells().as_double(0) == 3);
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

TEST_CASE_METHOD(HistorySite, "a late sample does not make a deleted day pass for a whole one") {
  for (const char* node : {"n1", "n2"}) copy_in(meter(node, midnight, 4h));
  for (const char* tier : {"/raw", "/5m"}) std::filesystem::remove_all(path + tier);
  copy_in(meter("n3", midnight + 3h, 2h));
  const analysis::Selection hours{"meter", {midnight + 1h, midnight + 4h}, HostList("n1")};
  CHECK_THROWS_WITH(ask({hours}),
                    has_text("raw samples from 2025-12-25T01:00:00.000Z to 2025-12-25T04:00"));
  CHECK_THROWS_WITH(ask({hours, {}, false, 5min}), has_text("--every 1h"));
  CHECK(ask({hours, {}, true, 1h}).samples.size() == 3);
  const Answers later = ask({{"meter", {midnight + 4h}}});
  CHECK(later.samples.size() == 60);
  CHECK(later.notes.empty());

  // What a clock that was ahead has left must not hide the day when it comes.
  for (const char* node : {"n4", "n5"}) copy_in(meter(node, midnight + 3h, 1h));
  const Answers of_most = ask({{"meter", {midnight + 3h, midnight + 4h}}});
  CHECK(of_most.samples.size() == 180);
  CHECK_THAT(of_most.notes, has_text("some nodes' raw samples"));
}

TEST_CASE_METHOD(
    HistorySite,
    "rollups have the rates of a slow set that declares no interval, and pass over NaN") {
  const Schema schema{"slow", {counter("seconds", "", "h"), gauge("level", "", "h", Type::f64)}};
  const Nanos interval = GENERATE(Nanos(1min), Nanos(6h), day);
  for (int64_t step = 0; step < 4; ++step) {
    Sample sample =
        sample_of({schema,
                   {std::to_string(step * interval / 1s), step == 0 ? "nan" : std::to_string(step)},
                   {},
                   static_cast<uint64_t>(step + 1),
                   midnight + step * interval});
    SetInfo set = *sample.set;
    set.interval = 0s;
    sample.set = make_set(std::move(set));
    copy_in({sample});
  }
  const Samples rates = ask({{"slow"}, {}, true, 1h}).samples;
  REQUIRE(rates.size() == (interval > 1h ? 3 : 1));
  for (const Sample& rate : rates) CHECK(rate.cells().as_double(0) == 1);
  for (const Nanos step : {10'000 * day, 10'000 * day + 1s}) {
    CHECK(ask({{"slow"}, {}, false, step, Statistic::max}).samples.at(0).cells().as_double(1) == 3);
    CHECK(ask({{"slow"}, {}, false, step}).samples.at(0).cells().as_double(1) == 2);
  }
}

TEST_CASE_METHOD(HistorySite,
                 "a copy into a running store stops before the store would delete anything") {
  StoreRig store = open({"max_size=8MiB"});
  append(store, meter("n1", midnight + 100 * day, 1min));
  size_t days = 0;
  const auto copy_all = [&] {
    for (; days < 30; ++days) copy_in(noise(midnight + static_cast<int64_t>(days) * day));
  };
  CHECK_THROWS_WITH(copy_all(),
                    Catch::Matches(R"(.* takes (6\.[5-9]|7)[.0-9]*MiB of the 8MiB that it may.*)"));
  CHECK(days >= 9);
  CHECK(number_in("head.db", "SELECT count(*) FROM fresh") < 50);
  CHECK(files("raw").front() == "2025-12-25.db");
}

TEST_CASE_METHOD(HistorySite,
                 "the rows of a backlog do not wait in the head for a later hour to end") {
  StoreRig store = open();
  append(store, meter("n1", midnight + day, 1min));
  append(store, meter("n2", midnight, 1h));
  append(store, meter("n2", midnight + day, 1min));
  pass(30s);
  CHECK(settles(store, [&](const StoreHealth&) {
    return number_in("head.db", "SELECT count(*) FROM fresh") == 2;
  }));
  CHECK(count("meter") == 62);
}

constexpr const char* needs_root = "making a small disk needs root";

struct SmallDisk : HistorySite {
  SmallDisk() {
    make_directories(disk);
    is_mounted =
        enter_private_mounts() && mount("small", disk.c_str(), "tmpfs", 0, "size=12m") == 0;
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { umount2(disk.c_str(), MNT_DETACH); }

  /// Takes every byte that is free.
  void fill() const {
    std::ofstream filler(disk + "/filler", std::ios::app);
    for (const std::string block(4096, 'x'); filler << block << std::flush;) continue;
  }

  std::string disk = scratch / "disk";
  bool is_mounted = false;
};

TEST_CASE_METHOD(
    SmallDisk, "history takes a backlog that is larger than its disk, and counts evicted samples") {
  if (!is_mounted) SKIP_TEST(needs_root);
  constexpr int64_t days = 30;
  StoreRig store = open();
  for (int64_t number = 0; number < days; ++number)
    evicted += append(store, noise(midnight + number * day)).evicted;
  finish_hours(store);
  pass(1min);
  REQUIRE(settles(store, [&](const StoreHealth&) {
    return bytes() <= (12 << 20) / 10 * 9 && evicted == 360 * (days - files("raw").size());
  }));
  CHECK(evicted > 0);
  CHECK(files("raw").size() > 5);
  CHECK(files("raw").back() == "2026-01-23.db");
  CHECK(files("5m").size() == days);
  CHECK(count("noise") == 360 * files("raw").size());
}

TEST_CASE_METHOD(SmallDisk,
                 "history gives up only a tenth of its size to whatever else fills its disk") {
  if (!is_mounted) SKIP_TEST(needs_root);
  for (int64_t number = 0; number < 12; ++number) copy_in(noise(midnight + number * day));
  for (int round = 0; round < 5; ++round) {
    try {
      StoreRig store = open();
      evicted += append(store, {}).evicted;
    } catch (const std::runtime_error&) {
      CHECK(round > 1);
    }
    fill();
  }
  CHECK(evicted == 2 * 360);
  CHECK(files("raw").size() == 10);
  CHECK(files("5m").size() == 12);
  std::filesystem::remove(disk + "/filler");
  StoreRig store = open();
  CHECK(append(store, meter("n1", midnight, 10min)).problem.empty());
  CHECK(count("noise") == 10 * 360);
}

TEST_CASE_METHOD(HistorySite, "history estimates how much time its size limit holds") {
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

TEST_CASE_METHOD(HistorySite, "history does not take a burst of events for their lasting rate") {
  StoreRig store = open({"max_size=100MiB"});
  const SchemaPtr schema =
      share_schema({.name = "burst", .metrics = {gauge("v", "", "")}, .notes = sporadic_note});
  Sample event;
  event.reset(make_set({.producer = {"n1"},
                        .name = "burst",
                        .epoch = 1,
                        .schema = schema,
                        .labels = share_labels({})}));
  Samples burst;
  for (event.seq = 1; event.seq <= 3600; ++event.seq) {
    event.time = midnight + event.seq * 10us;
    burst.push_back(event);
  }
  const StoreHealth health = append(store, burst);
  REQUIRE(health.holds);
  // It counts as an hour's events, and so as a value a second.
  CHECK(to_seconds(*health.holds) == Approx((100 << 20) / 0.3).epsilon(0.05));
  CHECK(health.problem.empty());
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
    // The store's thread may make a file meanwhile.
    REQUIRE(eventually([&] {
      std::error_code being_written;
      std::filesystem::remove_all(path, being_written);
      return !being_written;
    }));
    CHECK_THROWS_WITH(append(store, meter("n1", midnight + 1min, 1min)),
                      has_text("moved or deleted"));
  }
  CHECK(open()->cursor().empty());
}

}  // namespace
}  // namespace tessera::test
