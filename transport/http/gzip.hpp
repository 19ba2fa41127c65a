#pragma once

#include <zlib.h>

#include <string>
#include <string_view>

namespace tessera::http {

/// One gzip stream, made a piece at a time.
class Gzip {
 public:
  Gzip();
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  /// Holds nothing back, so that each piece gives something to send.
  std::string compress(std::string_view piece, bool is_last);

 private:
  z_stream stream_{};
};

}  // namespace tessera::http
