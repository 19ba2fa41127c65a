#include <sys/stat.h>

#include <deque>

#include "core/base/channel.hpp"
#include "core/host/board.hpp"
#include "core/host/ring.hpp"
#include "core/host/schedule.hpp"
#include "tests/core/random_samples.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

Fd copy_of(const Fd& memory) {
  return Fd(dup(memory.get()));
}

TEST_CASE("ticks fall at the offset past each multiple of the interval") {
  host::Schedule schedule(10s, GENERATE(as<Nanos>(), 2s, -8s));
  schedule.start({500s, 1'003s});
  CHECK(schedule.due() == 509s);
  CHECK(schedule.advance({509s + 1ms, 1'012s + 1ms}) == 0);
  CHECK(schedule.due() == 519s);
  CHECK(schedule.advance({550s, 1'053s}) == 3);
  CHECK(schedule.due() == 559s);
}

TEST_CASE("however the wall clock steps, ticks stay half an interval to one and a half apart") {
  std::mt19937_64 random(1);
  host::Schedule schedule(1s, 0s);
  Nanos wall_ahead = 1'000'000h;
  schedule.start({0s, wall_ahead});
  for (int round = 0; round < 2000; ++round) {
    wall_ahead += Nanos(static_cast<int64_t>(random()) >> (20 + random() % 40));
    const Nanos served = schedule.due();
    REQUIRE(schedule.advance({served + 20us, served + 20us + wall_ahead}) == 0);
    REQUIRE((schedule.due() + wall_ahead) % 1s == 0s);
    REQUIRE(schedule.due() - served >= 500ms);
    REQUIRE(schedule.due() - served < 1500ms);
  }
}

TEST_CASE("a ring loses nothing when its writer or its reader is replaced") {
  RandomSamples source(2);
  source.with_app_ids = false;
  const Fd memory = host::Ring::create();
  std::optional<host::RingWriter> writer(copy_of(memory));
  std::optional<host::RingReader> reader(copy_of(memory));
  std::deque<Sample> waiting;
  for (int step = 0; step < 500; ++step) {
    for (size_t count = source.below(8); count > 0; --count) {
      REQUIRE(writer->write(waiting.emplace_back(source.next())));
    }
    size_t read = 0;
    reader->read([&](const Sample& sample) { REQUIRE(same_sample(sample, waiting.at(read++))); });
    REQUIRE(read == waiting.size());
    if (source.below(10) == 0) writer.emplace(copy_of(memory));
    if (source.below(10) == 0) {
      reader.emplace(copy_of(memory));
    } else {
      reader->release();
      waiting.clear();
    }
  }
}

TEST_CASE("a full ring refuses, wraps, and keeps its order") {
  const Fd memory = host::Ring::create();
  host::RingWriter writer(copy_of(memory));
  host::RingReader reader(copy_of(memory));
  std::vector<std::string> labels;
  while (labels.size() < 1000) labels.push_back(std::to_string(labels.size()));
  Sample sample{.seq = 1};
  sample.reset(plain_set("big", 1, 1, labels, 333));
  uint64_t next = 1;
  const auto fill = [&](size_t most) {
    size_t count = 0;
    for (; count < most && writer.write(sample); ++count) ++sample.seq;
    return count;
  };
  const auto read = [&] { reader.read([&](const Sample& one) { REQUIRE(one.seq == next++); }); };

  for (int round = 0; round < 6; ++round) {
    CHECK(fill(4) > 0);
    read();
    CHECK(fill(100) < 12);  // while the reader still holds the first ones
    reader.release();
    CHECK(fill(2) == 2);
  }
  read();
  CHECK(next == sample.seq);
}

TEST_CASE("a ring frees the definitions that it has passed") {
  const Fd memory = host::Ring::create();
  host::RingWriter writer(copy_of(memory));
  host::RingReader reader(copy_of(memory));
  Sample sample;
  for (sample.seq = 1; sample.seq < 500; ++sample.seq) {
    sample.reset(plain_set("jobs", 1, 1, {std::to_string(sample.seq)}));
    writer.write(sample);
    reader.read([](const Sample&) {});
    reader.release();
  }
  struct stat status{};
  REQUIRE(fstat(memory.get(), &status) == 0);
  CHECK(status.st_blocks * 512 <= 4 * sysconf(_SC_PAGESIZE));
}

TEST_CASE("a ring gives back the memory that a lag took") {
  const Fd memory = host::Ring::create();
  host::RingWriter writer(copy_of(memory));
  host::RingReader reader(copy_of(memory));
  Sample sample;
  sample.reset(plain_set("s", 1000));
  const auto bytes_after_round_of = [&](uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
      sample.words[999] = ++sample.seq;
      writer.write(sample);
    }
    uint64_t read = 0;
    reader.read([&](const Sample& one) { read += one.words[999] == one.seq ? 1 : 0; });
    reader.release();
    CHECK(read == count);
    struct stat status{};
    REQUIRE(fstat(memory.get(), &status) == 0);
    return status.st_blocks * 512;
  };
  CHECK(bytes_after_round_of(1000) > 8'000'000);
  bytes_after_round_of(1);
  CHECK(bytes_after_round_of(1) < 400'000);
}

TEST_CASE("a ring that was written over is dropped, and goes on") {
  RandomSamples source(3);
  source.with_app_ids = false;
  const Fd memory = host::Ring::create();
  const Mapping raw(memory.get(), 4096, PROT_READ | PROT_WRITE);
  host::RingWriter writer(copy_of(memory));
  host::RingReader reader(copy_of(memory));
  for (int round = 0; round < 200; ++round) {
    writer.write(source.next());
    static_cast<char*>(raw.get())[source.below(96)] = static_cast<char>(source.below(256));
    reader.read([](const Sample&) {});
    reader.release();

    const Sample& sample = source.next();
    writer.write(sample);
    bool came = false;
    reader.read([&](const Sample& one) { came = same_sample(one, sample); });
    reader.release();
    REQUIRE(came);
  }
}

TEST_CASE("the board names a job only while its namers are alive and agree") {
  const host::Board board(host::Board::create().get());
  const auto job_at = [&](Nanos now) {
    std::string job_id = "stale";
    board.read_job(now, job_id);
    return job_id;
  };
  board.name_job(3, "4711", 10s);
  board.name_job(70, "", 20s);
  CHECK(job_at(5s) == "4711");
  CHECK(job_at(11s).empty());
  board.slot(70).node_is_shared = true;
  CHECK(job_at(5s).empty());
  board.slot(70).node_is_shared = false;
  board.name_job(70, "47", 20s);
  CHECK(job_at(5s).empty());
  CHECK(job_at(11s) == "47");
}

TEST_CASE("a channel keeps each descriptor with its message, however large") {
  auto [near, far] = Channel::make_pair();
  Channel sender(std::move(near));
  Channel receiver(std::move(far));
  const std::string large(3 << 20, 'x');
  sender.send(large);
  sender.send("with", STDERR_FILENO);
  sender.send("");
  CHECK(sender.has_unsent());

  std::vector<Channel::Message> messages;
  while (messages.size() < 3 && !receiver.closed()) {
    sender.flush();
    if (auto message = receiver.receive()) messages.push_back(std::move(*message));
  }
  CHECK(bool{messages.at(0).bytes == large});
  CHECK_FALSE(messages.at(0).descriptor);
  CHECK(messages.at(1).descriptor);
  CHECK_FALSE(messages.at(2).descriptor);
}

}  // namespace
}  // namespace tessera::test
