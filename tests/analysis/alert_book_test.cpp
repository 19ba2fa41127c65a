// The book of what is firing: groups, partners and restarts.
#include "tests/analysis/alert_watch.hpp"

namespace tessera::test::alert_rules {
namespace {

TEST_CASE("the time in which a rule could see nothing is not held against its alert") {
  AlertBook book{10s};
  book.restore({{.node = "n1", .rule = "memory_errors"}}, 1h);
  const auto seen_before = [&](AlertBook::Fate fate, Nanos now) {
    Nanos found{};
    book.review(
        [&](const auto&, Nanos seen) {
          found = seen;
          return fate;
        },
        now);
    return found;
  };
  CHECK(seen_before(AlertBook::Fate::keep, 2h) == 1h);
  CHECK(seen_before(AlertBook::Fate::wait, 5h) == 1h);
  CHECK(seen_before(AlertBook::Fate::keep, 6h) == 5h);
}

TEST_CASE("turning alerts off ends those of a partner only if it is silent") {
  const auto [quiet_for, ends] = GENERATE(std::pair(10s, 0U), std::pair(120s, 1U));
  AlertBook book{10s};
  book.take_from_partner("partner", {{.node = "n1", .rule = "memory_errors"}}, 1h);
  const Nanos now = 1h + quiet_for;
  book.end_all(now);
  CHECK(book.take_notices(now, now, AlertBook::Hurry::ends).size() == ends);
  CHECK(book.firing(now).empty());
}

TEST_CASE("an alert that is handed over ends here, unless a partner has taken it") {
  const bool is_taken = GENERATE(false, true);
  const bool are_alerts_turned_off = GENERATE(false, true);
  CAPTURE(is_taken, are_alerts_turned_off);
  AlertBook book{10s};
  book.restore({{.node = "n1", .rule = "memory_errors"}}, 1h);
  const auto ends_at = [&](Nanos now) {
    book.review([](const auto&, Nanos) { return AlertBook::Fate::hand_over; }, now);
    if (is_taken) book.take_from_partner("partner", {{.node = "n1", .rule = "memory_errors"}}, now);
    return std::ranges::count_if(book.take_notices(now, now, AlertBook::Hurry::ends),
                                 &analysis::Notice::has_ended);
  };
  CHECK(ends_at(1h) == 0);
  CHECK(ends_at(1h + 4min) == 0);
  if (are_alerts_turned_off) book.end_all(1h + 4min);
  CHECK(ends_at(are_alerts_turned_off ? 1h + 4min : 1h + 5min) == (is_taken ? 0 : 1));
  CHECK(book.told().empty());
  CHECK(ends_at(2h) == 0);
}

TEST_CASE("an alert that is handed over waits a day for a partner whose rule has no verdict") {
  AlertBook book{10s};
  book.restore({{.node = "n1", .rule = "link_down"}}, 1h);
  const auto notices_at = [&](Nanos now) {
    book.take_from_partner("partner", {}, now);
    book.review([](const auto&, Nanos) { return AlertBook::Fate::hand_over; }, now);
    return book.take_notices(now, now, AlertBook::Hurry::ends);
  };
  for (Nanos now = 1h; now < 25h; now += 1min) REQUIRE(notices_at(now).empty());
  CHECK(book.for_partners().size() == 1);
  const auto notices = notices_at(25h);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].has_ended);
  CHECK(book.told().empty());
}

TEST_CASE("alerts that begin together are one notice, and a partner or a restart repeats none") {
  const Schema edac = table("edac", {"ue_count+"});
  Watch first;
  const auto all_with = [&](Watch& watch, const char* errors) {
    return [&watch, &edac, errors] {
      for (int node = 1; node <= 300; ++node)
        watch.see({.schema = edac,
                   .values = {errors},
                   .labels = {"mc0"},
                   .producer = "n" + std::to_string(node)});
    };
  };
  CHECK(first.run(30s, all_with(first, "1")) == "memory_errors n[1-300]");
  CHECK_THAT(first.message, has_text("n1: mc0: 1 uncorrected") && has_text("and 297 more"));
  CHECK(first.book.firing(first.now).size() == 1);

  Watch second;
  SECTION("a restart") {
    second.book.restore(first.book.told(), second.now);
  }
  SECTION("a partner") {
    second.book.take_from_partner("first", first.book.told(), second.now);
  }
  CHECK(second.run(30s, all_with(second, "1")).empty());
  REQUIRE(second.book.firing(second.now).size() == 1);
  CHECK(second.book.firing(second.now)[0].first().group_nodes == "n[1-300]");
  CHECK(second.run(30s, all_with(second, "0")) == "memory_errors_ended n[1-300]");
  second.book.take_from_partner("first", first.book.told(), second.now);
  CHECK(second.run(30s, all_with(second, "0")).empty());

  // The nodes fail back, to one that still had their alerts.
  first.book.take_from_partner("second", second.book.for_partners(), first.now);
  CHECK(first.run(30s, all_with(first, "0")).empty());
  second.book.take_from_partner("first", first.book.for_partners(), second.now);
  CHECK(second.book.for_partners().empty());
}

TEST_CASE("a condition that ends before its notice is due is still reported") {
  Watch watch({{.name = "hot", .schema = "s", .metric = "heat", .threshold = "5"}});
  const Schema sensor = table("s", {"heat"});
  CHECK(watch.run(10s, {sensor, {"9"}, {"x"}}).empty());
  CHECK(watch.run(1min, {sensor, {"0"}, {"x"}}) == "hot n1, hot_ended n1");
}

}  // namespace
}  // namespace tessera::test::alert_rules
