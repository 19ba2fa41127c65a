#include <random>

#include "samplers/common/cpu_list.hpp"
#include "samplers/common/perf/pmu.hpp"
#include "samplers/common/perf/ring.hpp"
#include "tests/samplers/perf/simulated_node.hpp"

namespace tessera::test {
namespace {

namespace perf = samplers::perf;
using Cpus = std::vector<int>;
using Status = perf::GroupReading::Status;

struct Layer : SimulatedNode {
  tessera_host host{.root = root.path().c_str()};
  Context context{&host};
  perf_event_attr cycles = perf::EventCode{PERF_TYPE_HARDWARE, 0}.attr();
  perf_event_attr instructions = perf::EventCode{PERF_TYPE_HARDWARE, 1}.attr();
};

TEST_CASE("CPU lists are read whole or not at all") {
  CHECK(parse_cpu_list("0-3,8\n") == Cpus{0, 1, 2, 3, 8});
  CHECK(parse_cpu_list(" 8, 2-4,3-5,2\r\n") == Cpus{2, 3, 4, 5, 8});
  CHECK(parse_cpu_list("\n") == Cpus{});
  for (const char* list : {"3-1", "1-", "-1", "1,", ",1", "1,,2", "1-2-3", "0--1", "a", "1 2",
                           "0-65536", "99999999999"}) {
    INFO(list);
    CHECK_FALSE(parse_cpu_list(list));
    CHECK_FALSE(count_cpus(list));
  }
  const uint64_t before = call_counts().allocations;
  const auto count = count_cpus("0-127,256-383,512\n");
  const uint64_t later = call_counts().allocations;
  CHECK(count == 257U);
  CHECK(later == before);
}

TEST_CASE_METHOD(Layer, "a PMU is read from sysfs, and fields are placed in all 64 bits") {
  add_pmu("gpu", {{"type", "31"},
                  {"cpus", "4-5"},
                  {"caps/pmu_name", "G1"},
                  {"format/event", "config:0-11"},
                  {"format/gt", "config:60-63"},
                  {"format/past", "config:60-64"},
                  {"events/clock", "event=0x05"},
                  {"events/clock.unit", "MHz"},
                  {"events/blank", ""},
                  {"events/odd", "event=1"},
                  {"events/odd.scale", "nan"}});
  add_pmu("damaged", {{"type", "x"}});
  CHECK(perf::Pmu::names(context) == Words{"damaged", "gpu"});
  CHECK_FALSE(perf::Pmu::find(context, "cpu"));
  CHECK_THROWS_WITH(perf::Pmu::find(context, "damaged"), has_text("damaged/type"));

  const perf::Pmu pmu = perf::Pmu::find(context, "gpu").value();
  CHECK(pmu.cpus() == Cpus{4, 5});
  CHECK(pmu.attribute("caps/pmu_name") == "G1");
  CHECK(pmu.event_names() == Words{"blank", "clock", "odd"});
  CHECK_FALSE(pmu.event("../type"));
  CHECK_THROWS_AS(pmu.event("blank"), perf::EncodingError);
  CHECK_THROWS_AS(pmu.event("odd"), perf::EncodingError);
  CHECK_THROWS_AS(pmu.encode("past=1"), perf::EncodingError);

  perf::EventCode code = pmu.event("clock", "gt=15").value();
  pmu.set_field(code, "gt", 1);
  CHECK(code.config == 0x1000'0000'0000'0005);
  CHECK(code.type == 31);
  CHECK(code.unit == "MHz");
  CHECK_THROWS_AS(pmu.set_field(code, "gt", 16), perf::EncodingError);
}

TEST_CASE_METHOD(Layer, "a group's read tells whole, starved, broken and failed apart") {
  perf::Group group(perf::Target::on_cpu(1));
  CHECK(group.read().status == Status::failed);
  cycles.pinned = instructions.pinned = 1;
  machine.cpus[1].counters = 2;
  REQUIRE(group.add(cycles) == 0);
  REQUIRE(group.add(instructions) == 0);
  CHECK(group.add(instructions) == EINVAL);
  machine.run(1s);
  perf::GroupReading reading = group.read();
  REQUIRE(reading.ok());
  CHECK(reading.values.size() == 2);
  CHECK(reading.values[1] == 3 * giga);
  CHECK(reading.running_ns == giga);

  machine.cpus[1].pinned_by_others = 1;
  machine.run(1s);
  machine.cpus[1].pinned_by_others = 0;
  machine.run(1s);
  CHECK(group.read().status == Status::no_counter);
  CHECK(group.leader().enable());
  CHECK(group.leader().disable());
  machine.run(1s);

  machine.take_offline(1);
  reading = group.read();
  REQUIRE(reading.status == Status::broken);
  CHECK(reading.values[0] == 2 * giga);
  CHECK(group.member(1).count() == 3 * giga);
  machine.cpus[1].read_error = EIO;
  CHECK(group.read().status == Status::failed);
  CHECK(perf::Event(cycles, perf::Target::on_cpu(1)).error() == ENODEV);
}

TEST_CASE_METHOD(Layer, "records come out of a ring whole and in order, wherever they wrap") {
  machine.page_size = GENERATE(4096, 65536);
  cycles.comm = 1;
  const perf::Event event(cycles, perf::Target::on_cpu(0));
  perf::Ring ring(event, 3000);
  CHECK(ring.capacity() == static_cast<size_t>(machine.page_size));

  std::mt19937 random(1);
  for (uint32_t round = 0; round < 2000; ++round) {
    Words sent(random() % 4);
    for (std::string& name : sent) {
      name.resize(random() % 900);
      for (size_t i = 0; i < name.size(); ++i) name[i] = static_cast<char>('a' + (i + round) % 23);
      machine.rename(0, round, round, name);
    }
    Words received;
    const bool intact = ring.drain([&](perf::Record record) {
      REQUIRE(record.take<uint32_t>() == round);
      record.skip(4);
      received.emplace_back(reinterpret_cast<const char*>(record.rest().data()));
      REQUIRE_FALSE(record.skip(1000));
      REQUIRE_FALSE(record.take());
    });
    REQUIRE(intact);
    REQUIRE(received == sent);
  }
  CHECK(machine.events.front().ring->data_head > 10 * ring.capacity());
}

TEST_CASE_METHOD(Layer, "a damaged ring is dropped, and then works again") {
  const perf::Event event(cycles, perf::Target::on_cpu(0));
  perf::Ring ring(event, 1);
  int records = 0;
  const auto count = [&](perf::Record /*record*/) { ++records; };
  machine.events.front().ring->data_head += GENERATE(64, 8192);  // zeros, or more than it holds
  CHECK_FALSE(ring.drain(count));
  machine.overflow(0, PERF_RECORD_MISC_USER, 1);
  CHECK(ring.drain(count));
  CHECK(records == 1);
}

}  // namespace
}  // namespace tessera::test
