#include "stores/sqlite/commit_count.hpp"

#include <endian.h>
#include <fcntl.h>

#include <array>

#include <tessera/fd.hpp>

namespace tessera::sqlite {
namespace {

// See https://sqlite.org/fileformat.html. All numbers are big-endian.
struct DatabaseHeader {
  std::array<char, 18> magic_and_page_size;
  uint8_t write_version;  ///< 2 in WAL mode.
  std::array<char, 41> unused;
  uint32_t user_version;
};
static_assert(sizeof(DatabaseHeader) == 64);

struct WalHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t page_size;
  uint32_t checkpoints;
  std::array<uint32_t, 2> salt;
  std::array<uint32_t, 2> checksum;
};

struct FrameHeader {
  uint32_t page;
  uint32_t pages_after_commit;
  std::array<uint32_t, 2> salt;
  std::array<uint32_t, 2> checksum;
};

struct FrameStart {
  FrameHeader frame;
  DatabaseHeader page;  ///< If it is page 1.
};

template <class Struct>
bool read_struct(const Fd& file, off_t offset, Struct& into) {
  return pread(file.get(), &into, sizeof into, offset) == sizeof into;
}

struct WalContents {
  bool has_frames = false;
  std::optional<CountRange> counts;
};

/// SQLite locks no -wal file, so a descriptor of our own does no harm.
WalContents read_wal(const std::string& path) {
  WalContents contents;
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  WalHeader header{};
  if (!file || !read_struct(file, 0, header) || (be32toh(header.magic) | 1) != 0x377f0683)
    return contents;
  const off_t page_size = be32toh(header.page_size);
  if (page_size < 512 || page_size > 65536) return contents;
  FrameStart start{};
  // Frames with another salt are left from before the -wal last started over.
  for (off_t at = sizeof header; read_struct(file, at, start) && start.frame.salt == header.salt;
       at += off_t{sizeof(FrameHeader)} + page_size) {
    contents.has_frames = true;
    if (be32toh(start.frame.page) != 1) continue;
    const uint32_t count = be32toh(start.page.user_version);
    if (!contents.counts) contents.counts = {count, count};
    // A frame that a power cut tore can only widen the range.
    if (!contents.counts->contains(count)) contents.counts->last = count;
  }
  return contents;
}

}  // namespace

uint32_t count_commit(const Database& database) {
  const uint32_t count = static_cast<uint32_t>(database.number("PRAGMA user_version") + 1);
  database.execute("PRAGMA user_version = " + std::to_string(static_cast<int32_t>(count)));
  return count;
}

std::optional<uint32_t> count_in_file(const Database& database) {
  sqlite3_file& file = database.file();
  DatabaseHeader header{};
  const int result = file.pMethods->xRead(&file, &header, sizeof header, 0);
  if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
    throw std::runtime_error("cannot read " + database.path());
  return header.write_version == 2 ? std::optional(be32toh(header.user_version)) : std::nullopt;
}

bool has_foreign_wal(const Database& database) {
  // A writer may go on meanwhile, so the -wal is read both before and after the file.
  const std::string path = database.real_path() + "-wal";
  const WalContents before = read_wal(path);
  if (!before.has_frames) return false;
  const std::optional<uint32_t> count = count_in_file(database);
  if (!count) return true;
  if (!before.counts || CountRange{before.counts->first - 1, before.counts->last}.contains(*count))
    return false;
  const std::optional<CountRange> after = read_wal(path).counts;
  return after && !CountRange{before.counts->first - 1, after->last}.contains(*count);
}

}  // namespace tessera::sqlite
