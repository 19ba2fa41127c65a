#pragma once

#include <curl/curl.h>

#include <memory>
#include <optional>

#include "stores/remote_write/settings.hpp"

namespace tessera::remote_write {

/// A connection to a receiver of remote write 1.0.
class Server {
 public:
  /// Calls probe().
  explicit Server(Settings settings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Sends a WriteRequest. Returns the server's words if it refuses what the request holds, and
  /// throws for any other failure, after which the same request may succeed.
  std::optional<std::string> post(std::string_view request);

  /// Sends a request without series, and throws unless it is taken. A wrong path can get the same
  /// status as a bad sample, and must not cost any.
  void probe();

  /// The time by the server's clock, or by this machine's if its answers have no Date.
  Nanos now() const { return clock_offset_ ? steady_now() + *clock_offset_ : wall_now(); }

 private:
  template <class Value>
  void set(CURLoption option, Value value);
  void add_header(const std::string& line);
  void read_header(std::string_view line);
  std::string describe_answer(long status) const;

  Settings settings_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::string compressed_;
  std::string answer_;
  char error_[CURL_ERROR_SIZE] = "";
  std::optional<Nanos> clock_offset_;  ///< The server's clock less the steady one.
  /// It points to the other members, so it is destroyed first.
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
};

}  // namespace tessera::remote_write
