// The HTTP server with handlers of the test's own. The tests of /metrics run it in a daemon.
#include "transport/http/server.hpp"

#include <sys/socket.h>

#include "core/base/error.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "transport/http/message.hpp"

namespace tessera::test {
namespace {

/// Gives `count` pieces of the size that is asked for, and then an empty one.
class Pieces final : public http::Body {
 public:
  explicit Pieces(uint64_t count) : count_(count) {}

  bool append_more(std::string& out, size_t bytes) override {
    if (count_-- == 0) return false;
    out.append(bytes, 'x');
    return true;
  }

 private:
  uint64_t count_;
};

class PiecesHandler final : public http::Handler {
  http::Response respond(const http::Request& request) override {
    if (request.parameters().empty()) throw UsageError("say how many");
    http::Response response(http::Status::ok, "text/plain");
    response.body = std::make_unique<Pieces>(std::stoull(request.parameters()[0].value));
    return response;
  }
};

class FailingHandler final : public http::Handler {
  http::Response respond(const http::Request& /*request*/) override {
    fail("the disk is\x1b gone");
  }
};

class RunningServer {
 public:
  RunningServer() = default;
  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;
  ~RunningServer() {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
  }

  Fd ask(const std::string& target) const {
    Fd socket = connect_to(address_);
    send_all(socket, "GET " + target + " HTTP/1.0\r\n\r\n");
    return socket;
  }
  std::string get(const std::string& target) const { return read_to_end(ask(target)); }

 private:
  std::string address_ = free_address();
  transport::EventLoop loop_;
  PiecesHandler pieces_;
  FailingHandler failing_;
  http::Server server_{loop_,
                       listen_on({{Port::Service::prometheus, parse_endpoint(address_)}}),
                       {{"/pieces", &pieces_}, {"/failing", &failing_}}};
  std::thread thread_{[this] { loop_.run(); }};
};

TEST_CASE("a query string is split and decoded") {
  using Parameters = std::vector<QueryParameter>;
  CHECK(parse_query_string("", PlusSign::space).empty());
  CHECK(parse_query_string("%6e=n%5B1%5d&&n=a+b%2B%26=c&flag", PlusSign::space) ==
        Parameters{{"n", "n[1]"}, {"n", "a b+&=c"}, {"flag", ""}});
  CHECK(parse_query_string("f=/a+b%20c", PlusSign::literal) == Parameters{{"f", "/a+b c"}});
  CHECK(parse_query_string("a=%zz%-1%4&b=%", PlusSign::space) ==
        Parameters{{"a", "%zz%-1%4"}, {"b", "%"}});
}

TEST_CASE_METHOD(RunningServer, "each path has its handler, whose errors become statuses") {
  const std::string good = get("/pieces?n=3");
  CHECK(good.starts_with("HTTP/1.1 200 OK\r\n"));
  CHECK(good.size() - good.find("\r\n\r\n") - 4 == 3 << 16);
  CHECK_THAT(get("/pieces"), has_text("HTTP/1.1 400 ") && has_text("\r\n\r\nsay how many\n"));
  CHECK_THAT(get("/failing"), has_text("HTTP/1.1 500 ") && has_text("the disk is\\x1b gone\n"));
  CHECK_THAT(get("/pieces/"), has_text("HTTP/1.1 404 ") && has_text("try /failing, /pieces\n"));
}

TEST_CASE_METHOD(RunningServer, "a body is made only as fast as it is read, and eight at a time") {
  std::vector<Fd> stalled(8);
  for (Fd& socket : stalled) {
    socket = ask("/pieces?n=1000000000");
    char first = 0;
    REQUIRE(recv(socket.get(), &first, 1, 0) == 1);
  }
  CHECK(get("/pieces?n=1").starts_with("HTTP/1.1 503 "));
  stalled.pop_back();
  CHECK(eventually([&] { return get("/pieces?n=1").starts_with("HTTP/1.1 200 "); }));
}

}  // namespace
}  // namespace tessera::test
