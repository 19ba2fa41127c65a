#include "transport/http/gzip.hpp"

#include <stdexcept>

namespace tessera::http {

Gzip::Gzip() {
  constexpr int gzip_header = 16;
  constexpr int default_memory_level = 8;
  // The fastest level, since this runs on the thread that also takes samples in.
  if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_header,
                   default_memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::runtime_error("there is no memory for gzip");
  }
}

std::string Gzip::compress(std::string_view piece, bool is_last) {
  std::string packed;
  // zlib only reads its input, but declares it writable.
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
  stream_.avail_in = static_cast<uInt>(piece.size());
  do {
    char buffer[16 << 10];
    stream_.next_out = reinterpret_cast<Bytef*>(buffer);
    stream_.avail_out = sizeof buffer;
    deflate(&stream_, is_last ? Z_FINISH : Z_SYNC_FLUSH);
    packed.append(buffer, sizeof buffer - stream_.avail_out);
  } while (stream_.avail_out == 0);
  return packed;
}

}  // namespace tessera::http
