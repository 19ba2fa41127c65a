#include "core/journal/recovery.hpp"

#include <sys/stat.h>

#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/random.hpp"
#include "core/journal/syncer.hpp"

namespace tessera::journal {
namespace {

using Segments = std::map<uint32_t, Segment>;

/// Far below where the next number would wrap to 0, and put the newest segment first.
constexpr uint32_t max_segment = 1U << 31;

uint32_t read_segment_number(ByteReader& input) {
  const auto number = input.word<uint32_t>();
  if (number == 0 || number > max_segment) throw FormatError("a segment's number is impossible");
  return number;
}

Segments read_checkpoint(const std::string& path, Ledger& ledger, Recovered& found) try {
  if (!path_exists(path)) return {};
  const std::string bytes = read_file(path, size_t{16} << 30);
  ByteReader input(bytes);
  const uint64_t id = read_file_header(input, path);
  const auto sum = input.word<uint32_t>();
  if (checksum(input.rest()) != sum) throw FormatError("it fails its checksum");

  const uint32_t next_segment = read_segment_number(input);
  Segments segments;
  for (uint64_t left = input.varint(); left > 0; --left) {
    const uint32_t number = read_segment_number(input);
    segments[number] = {.number = number,
                        .entries = input.word<uint32_t>(),
                        .closed = true,
                        .losses = input.word<uint32_t>()};
  }
  ledger.load(input);
  found.id = id;
  found.next_segment = next_segment;
  if (!segments.empty()) found.checkpointed_below = segments.rbegin()->first + 1;
  return segments;
} catch (const std::exception& cause) {
  if (!is_damage(cause)) throw;
  log("{} is damaged ({}); rebuilding it from the segments", path, cause.what());
  ledger = Ledger();
  return {};
}

/// Enters a segment's entries in the ledger, and returns it with the count of those that are whole.
Segment replay(const std::string& path, Segment segment, Ledger& ledger, const OnSample& on_sample,
               Recovered& found) {
  // The ledger will count these samples as held, so they are synced and then read from the disk,
  // and not from the page cache.
  const Fd file = open_file(path, O_RDONLY);
  sync_or_die(file);
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);

  segment.entries = segment.losses = 0;
  uint64_t whole_bytes = 0;
  try {
    SegmentReader reader(path);
    if (found.id == 0) found.id = reader.journal_id();
    whole_bytes = reader.bytes_read();
    while (const codec::Entry entry = reader.next(segment.bytes)) {
      if (entry.loss != nullptr) {
        ledger.enter(*entry.loss);
        ++segment.losses;
      } else {
        ledger.enter(entry.sample->set, entry.sample->seq, entry.sample->time);
        on_sample(*entry.sample);
      }
      ++segment.entries;
      whole_bytes = reader.bytes_read();
    }
  } catch (const std::exception& cause) {
    if (!is_damage(cause)) throw;
    found.damaged_bytes += segment.bytes - whole_bytes;
    if (segment.bytes > 0) {
      log("{} is damaged ({}); keeping its first {} entries, and giving up {} bytes", path,
          cause.what(), segment.entries, segment.bytes - whole_bytes);
    }
  }
  return segment;
}

}  // namespace

std::string checkpoint_path(const SegmentDirectory& segments) {
  return segments.path() + "/checkpoint";
}

Recovered recover(SegmentDirectory& segments, Ledger& ledger, const OnSample& on_sample) {
  Recovered found;
  Segments on_disk = read_checkpoint(checkpoint_path(segments), ledger, found);

  std::vector<uint32_t> numbers;
  for (const std::string& name : list_directory(segments.path())) {
    if (const auto number = segment_number(name); number && *number <= max_segment)
      numbers.push_back(*number);
  }
  for (const uint32_t number : numbers) {
    const std::string path = segment_path(segments.path(), number);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) throw_errno("cannot read " + path);
    const bool in_checkpoint = on_disk.contains(number);
    Segment& segment = on_disk[number];
    segment = {number, segment.entries, static_cast<uint64_t>(status.st_size), true,
               segment.losses};
    if (in_checkpoint && number != numbers.back()) continue;
    // The checkpoint's count stands, so that each sink can count exactly what damage cost it.
    const Segment whole = replay(path, segment, ledger, on_sample, found);
    if (!in_checkpoint) segment = whole;
  }

  for (const auto& [number, segment] : on_disk) {
    segments.publish(segment);
    found.next_segment = std::max(found.next_segment, number + 1);
  }
  if (found.id == 0) found.id = random_u64();
  return found;
}

std::string encode_checkpoint(std::deque<Segment> segments, const Ledger::Snapshot& ledger,
                              uint64_t id) {
  std::string body;
  // No number is used twice, even if its file is lost: cursors may point into it.
  put_word(body, segments.back().number + 1);
  if (!segments.back().closed) segments.pop_back();
  put_varint(body, segments.size());
  for (const Segment& segment : segments) {
    put_word(body, segment.number);
    put_word(body, segment.entries);
    put_word(body, segment.losses);
  }
  ledger(body);

  std::string header = file_header(id);
  put_word(header, checksum(body));
  return header + body;
}

}  // namespace tessera::journal
