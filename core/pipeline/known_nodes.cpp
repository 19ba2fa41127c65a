#include "core/pipeline/known_nodes.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/codec/encoder.hpp"
#include "core/journal/segment.hpp"

namespace tessera::pipeline {
namespace {

/// An encoder keeps a copy of every set that it has coded, so each takes only this many cells.
constexpr size_t cells_in_a_part = 1 << 18;

constexpr uint8_t moved = 1;
constexpr uint8_t forwarded = 2;

void put_time(std::string& out, Nanos time) {
  put_varint(out, zigzag(time.count()));
}

Nanos read_time(ByteReader& input) {
  const auto most = static_cast<int64_t>(codec::max_time_ns);
  return Nanos(std::clamp(static_cast<int64_t>(unzigzag(input.varint())), -most, most));
}

/// The share of the time that looking and saving may take is one in this many.
constexpr int pause_for_cost = 50;

/// Unlike the steady clock, it leaves out stalls, which say nothing of what the next save will
/// cost.
Nanos cpu_time() {
  return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void write_file(const std::string& path, std::string_view nodes,
                const std::vector<Latest::Snapshot>& snapshots) {
  std::string bytes = journal::file_header(0) + std::string(sizeof(uint32_t), '\0');
  const size_t body_at = bytes.size();
  bytes += nodes;

  codec::Encoder encoder;
  std::string part;
  size_t cells = 0;
  Sample sample;
  for (const Latest::Snapshot& snapshot : snapshots) {
    snapshot.unpack_into(sample);
    encoder.add(sample, part);
    cells += journal::weight_of(*sample.set);
    if (cells < cells_in_a_part) continue;
    put_string(bytes, std::exchange(part, ""));
    encoder = codec::Encoder();
    cells = 0;
  }
  put_string(bytes, part);

  const uint32_t sum = journal::checksum(std::string_view(bytes).substr(body_at));
  std::memcpy(bytes.data() + journal::file_header_size, &sum, sizeof sum);
  replace_file(path, bytes, true);
}

}  // namespace

KnownNodes::KnownNodes(const std::string& journal_dir, Latest& latest)
    : path_(journal_dir + "/nodes"), latest_(latest) {
  if (!path_exists(path_)) return;
  const Moment now = Moment::now();
  try {
    load(read_file(path_, size_t{16} << 30), now);
    was_loaded_ = true;
    saved_fingerprint_ = fingerprint(now.steady);
  } catch (const std::exception& cause) {
    if (!journal::is_damage(cause)) throw;
    log("{} is damaged ({}); nodes that do not return will not be missed", path_, cause.what());
  }
}

void KnownNodes::load(std::string_view bytes, Moment now) {
  ByteReader input(bytes);
  journal::read_file_header(input, path_);
  const auto sum = input.word<uint32_t>();
  if (journal::checksum(input.rest()) != sum) throw FormatError("it fails its checksum");

  // Nobody listened while the daemon was down, so that time is not held against any node.
  for (uint64_t left = input.varint(); left > 0; --left) {
    Node& node = latest_.add_node(std::string(input.string()));
    node.interval = read_time(input);
    node.delay = read_time(input);
    node.last_heard = now.steady - std::max(now.wall - read_time(input), 0ns);
    node.due = now.steady + read_time(input);
    node.clock.set(read_time(input));
    const uint8_t flags = input.byte();
    node.has_moved = (flags & moved) != 0;
    node.has_forwarded = (flags & forwarded) != 0;
  }
  while (!input.empty()) {
    ByteReader part(input.string());
    codec::Decoder decoder(codec::journal_limits);
    while (const codec::Entry entry = decoder.next(part)) {
      if (entry.sample != nullptr) latest_.restore(*entry.sample, now);
    }
  }
}

uint64_t KnownNodes::fingerprint(Nanos now) const {
  uint64_t digest = 0;
  latest_.for_each_node([&](const std::string& name, const Node& node) {
    if (node.is_local) return;
    // A node that is half-way to silence is saved too, so that frequent restarts do not hide it.
    const bool is_late = now - node.due > node.silent_after / 2;
    digest = digest * 31 + stable_hash(name) + static_cast<uint64_t>(node.state(now)) * 2 +
             (is_late ? 1 : 0);
    // With an old interval, a node would be missed too soon or too late after a crash.
    digest = digest * 31 + static_cast<uint64_t>(node.interval / 1s);
  });
  return digest;
}

void KnownNodes::save_if_changed(Moment now) try {
  if (writing_.valid() && writing_.wait_for(0s) != std::future_status::ready) return;
  await_writing();
  if (now.steady < next_look_) return;
  // Unless a node was added, only the passing of time changes the fingerprint, so it is computed
  // less often.
  if (std::exchange(routes_version_, latest_.routes_version()) == latest_.routes_version() &&
      now.steady - last_look_ < std::min<Nanos>(latest_.silent_after() / 8, 10s)) {
    return;
  }
  last_look_ = now.steady;
  const Nanos began = cpu_time();
  if (const uint64_t current = fingerprint(now.steady); current != saved_fingerprint_) {
    snapshots_ = latest_.remote_snapshots();
    writing_ = std::async(std::launch::async, [this, nodes = encode_nodes(now)] {
      const Nanos start = cpu_time();
      Outcome outcome;
      try {
        write_file(path_, nodes, snapshots_);
      } catch (const std::system_error& error) {
        outcome.fault = error.what();
      }
      outcome.cost = cpu_time() - start;
      return outcome;
    });
    saved_fingerprint_ = current;
  }
  next_look_ = now.steady + std::max<Nanos>(500ms, pause_for_cost * (cpu_time() - began));
} catch (const std::system_error& error) {
  log_(error.what());
}

void KnownNodes::await_writing() {
  if (!writing_.valid()) return;
  const auto [cost, fault] = writing_.get();
  snapshots_ = std::vector<Latest::Snapshot>();
  next_look_ += pause_for_cost * cost;
  if (fault.empty()) return;
  saved_fingerprint_.reset();
  log_(fault);
}

void KnownNodes::save_or_log(Moment now) try { save(now); } catch (const std::system_error& error) {
  log_(error.what());
}

void KnownNodes::save(Moment now) {
  await_writing();
  write_file(path_, encode_nodes(now), latest_.remote_snapshots());
  saved_fingerprint_ = fingerprint(now.steady);
}

std::string KnownNodes::encode_nodes(Moment now) const {
  std::string nodes;
  size_t count = 0;
  latest_.for_each_node([&](const std::string& name, const Node& node) {
    if (node.is_local) return;
    ++count;
    put_string(nodes, name);
    for (const Nanos time : {node.interval, node.delay, now.wall_at(node.last_heard),
                             node.due - now.steady, node.clock.offset()}) {
      put_time(nodes, time);
    }
    nodes += static_cast<char>((node.has_moved ? moved : 0) | (node.has_forwarded ? forwarded : 0));
  });
  std::string bytes;
  put_varint(bytes, count);
  return bytes + nodes;
}

}  // namespace tessera::pipeline
