// One ClickHouse server, over HTTP. Errors name its URL and the cause.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "stores/clickhouse/access.hpp"

namespace tessera::clickhouse {

/// The server answered, and the answer was an error.
struct Refusal : std::runtime_error {
  Refusal(const std::string& url, const std::string& cause) : runtime_error(url + ": " + cause) {}

  bool is_from(const std::string& url) const;
  bool has_code(int code) const;
};

/// A name, or a text, as SQL, whatever it holds.
std::string sql_name(std::string_view name);
std::string sql_text(std::string_view text);

/// A replica that is further behind is not read if another can be, and readers warn of it.
constexpr int usual_delay_seconds = 5;

class Server {
 public:
  /// Connects, and overrules any setting of the user's profile by which a read could be partial
  /// or a write be acknowledged early. The URL comes from server_url().
  Server(std::string url, const Access& access);

  const std::string& url() const { return url_; }
  const std::string& database() const { return database_; }
  /// The first number of the release, which is its year.
  uint64_t major_version() const { return major_version_; }
  /// A table of the database, as SQL.
  std::string table(std::string_view name) const {
    return sql_name(database_) + "." + sql_name(name);
  }

  /// Makes reads avoid replicas that lag, unless the user's profile settles or forbids that.
  void prefer_fresh_replicas();

  /// The whole answer, in RowBinary.
  std::string select(const std::string& sql);
  /// The answer of a SELECT that gives one UInt64.
  uint64_t number(const std::string& sql);
  /// A statement without an answer. An INSERT is followed by its data. With a `lock`, it is refused
  /// while another with the same one runs.
  void execute(std::string_view statement, const std::string& lock = "");
  /// The same for a statement that reads the table `given`, whose `rows` are in RowBinary.
  void execute_with(const std::string& sql, const std::string& structure, std::string_view rows,
                    const std::string& lock = "");

  /// Called now and then during a request, if set. It must not throw.
  std::function<void()> on_wait;

 private:
  struct Close {
    void operator()(void* handle) const;
  };

  template <class Value>
  void set(int option, Value value);
  void pin_settings();
  std::string post(std::string_view body, const std::string& parameters = "");
  std::string perform(const std::string& parameters);
  void require_empty(const std::string& answer) const;

  std::string url_;
  std::string database_;
  uint64_t major_version_ = 0;
  /// With wait_end_of_query, an error cannot come in the middle of an answer, and be taken for
  /// data.
  std::string parameters_ = "wait_end_of_query=1";
  /// Or a Distributed table would acknowledge rows that it has only queued.
  std::string write_parameters_ = "&insert_distributed_sync=1";
  std::unique_ptr<void, Close> curl_;
};

}  // namespace tessera::clickhouse
