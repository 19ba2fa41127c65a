#include "transport/prometheus/http.hpp"

#include <utility>  // Boost 1.74's Asio needs it first

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <charconv>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace tessera::prometheus {
namespace {

namespace http = boost::beast::http;

std::string url_decoded(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    uint8_t byte = 0;
    if (text[at] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end()) {
      plain += static_cast<char>(byte);
      at += 2;
    } else {
      plain += text[at] == '+' ? ' ' : text[at];
    }
  }
  return plain;
}

/// A coding with the weight q=0 is one that the client refuses.
bool takes_gzip(const http::fields& fields) {
  for (const auto& [coding, parameters] : http::ext_list(fields[http::field::accept_encoding])) {
    if (!boost::beast::iequals(coding, "gzip")) continue;
    for (const auto& [name, value] : parameters) {
      if (boost::beast::iequals(name, "q") && value.find_first_not_of("0.") == value.npos)
        return false;
    }
    return true;
  }
  return false;
}

}  // namespace

std::optional<Request> parse_request(std::string_view input) {
  constexpr size_t max_head_size = 8 << 10;
  const size_t end = input.substr(0, max_head_size).find("\r\n\r\n");
  if (end == std::string_view::npos) {
    if (input.size() >= max_head_size) throw FormatError("the request is too long");
    return std::nullopt;
  }
  http::request_parser<http::empty_body> parser;
  boost::beast::error_code error;
  const size_t size = parser.put(boost::asio::const_buffer(input.data(), end + 4), error);
  if (error) throw FormatError("the request is not HTTP: " + error.message());

  const auto& head = parser.get();
  const std::string target(head.target());
  const size_t mark = std::min(target.find('?'), target.size());
  // A body is never read, so nothing can follow one.
  Request request{size,
                  std::string(head.method_string()),
                  target.substr(0, mark),
                  {},
                  head.version() >= 11,
                  head.version() >= 11 && parser.keep_alive() && parser.is_done(),
                  takes_gzip(head)};
  for (const std::string& pair : split(target.substr(std::min(mark + 1, target.size())), '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (pair.empty()) continue;
    request.parameters.emplace(url_decoded(pair.substr(0, equals)),
                               url_decoded(pair.substr(std::min(equals + 1, pair.size()))));
  }
  return request;
}

}  // namespace tessera::prometheus
