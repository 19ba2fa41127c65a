#include "stores/clickhouse/server.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {
namespace {

constexpr long connect_timeout_ms = 3000;
constexpr size_t most_answer_bytes = size_t{1} << 30;
constexpr size_t most_message_bytes = 500;

std::string quoted(std::string_view text, char quote) {
  std::string sql(1, quote);
  for (const unsigned char byte : text) {
    const bool special = byte < ' ' || byte == '\\' || byte == '\'' || byte == '`';
    sql += special ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  return sql + quote;
}

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string url_encoded(const std::string& text) {
  const CurlText encoded(curl_easy_escape(nullptr, text.c_str(), 0), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string lock_parameter(const std::string& lock) {
  return lock.empty() ? "" : "&query_id=" + url_encoded(lock);
}

CURL* new_handle() {
  // Before libcurl 7.84, two threads must not initialise it at once.
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = initialised == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw std::runtime_error("cannot initialise libcurl");
  return handle;
}

size_t keep_answer(char* bytes, size_t /*one*/, size_t count, void* target) noexcept try {
  auto& answer = *static_cast<std::string*>(target);
  if (answer.size() + count > most_answer_bytes) return 0;
  answer.append(bytes, count);
  return count;
} catch (const std::bad_alloc&) {
  return 0;
}

int report_wait(void* server, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
  if (const auto& on_wait = static_cast<Server*>(server)->on_wait) on_wait();
  return 0;
}

/// The start of a server's error message, on one line.
std::string summary_of(std::string_view message) {
  message = message.substr(0, std::min(message.find("Stack trace"), most_message_bytes));
  std::string line;
  for (const unsigned char byte : message.substr(0, message.find(", e.what()"))) {
    if (byte > ' ') {
      line += static_cast<char>(byte);
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace

bool Refusal::is_from(const std::string& url) const {
  return std::string_view(what()).starts_with(url + ": ");
}

bool Refusal::has_code(int code) const {
  const std::string_view message = what();
  const std::string_view label = "Code: ";
  const size_t at = message.find(label);
  int found = 0;
  if (at != std::string_view::npos)
    std::from_chars(message.begin() + at + label.size(), message.end(), found);
  return found == code;
}

std::string sql_name(std::string_view name) {
  return quoted(name, '`');
}

std::string sql_text(std::string_view text) {
  return quoted(text, '\'');
}

void Server::Close::operator()(void* handle) const {
  curl_easy_cleanup(handle);
}

template <class Value>
void Server::set(int option, Value value) {
  const CURLcode result = curl_easy_setopt(curl_.get(), static_cast<CURLoption>(option), value);
  if (result == CURLE_OK) return;
  throw std::runtime_error(
      fmt::format("{}: libcurl's option {}: {}", url_, option, curl_easy_strerror(result)));
}

Server::Server(std::string url, const Access& access)
    : url_(std::move(url)), database_(access.database), curl_(new_handle()) {
  // By default libcurl follows no redirect, and verifies the certificate and the name in it.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "tessera");
  set(CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(access.timeout.count() / 1'000'000));
  set(CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
  set(CURLOPT_WRITEFUNCTION, keep_answer);
  set(CURLOPT_XFERINFOFUNCTION, report_wait);
  set(CURLOPT_NOPROGRESS, 0L);
  if (!access.ca_file.empty()) {
    set(CURLOPT_CAINFO, access.ca_file.c_str());
    // This fails only with a TLS library that has no folder of authorities to leave out.
    curl_easy_setopt(curl_.get(), CURLOPT_CAPATH, nullptr);
  }
  if (!access.credentials.user.empty()) {
    set(CURLOPT_USERNAME, access.credentials.user.c_str());
    set(CURLOPT_PASSWORD, access.credentials.password.c_str());
  }
  constexpr std::string_view greeting = "ready\t";
  const std::string answer = post("SELECT 'ready', version()");
  if (!answer.starts_with(greeting)) {
    throw std::runtime_error(url_ + " does not answer as ClickHouse's HTTP interface does");
  }
  std::from_chars(answer.data() + greeting.size(), answer.data() + answer.size(), major_version_);
  pin_settings();
}

/// Only settings that differ are sent: a release refuses those it does not know, and a user who
/// may only read cannot change any.
void Server::pin_settings() {
  const std::string answer = select(
      "SELECT name, value FROM system.settings WHERE name LIKE '%overflow_mode' OR name IN ("
      "'async_insert', 'distributed_group_by_no_merge', 'limit', 'offset', "
      "'replace_running_query', 'replication_alter_columns_timeout', "
      "'skip_unavailable_shards', 'use_query_cache')");
  for (Values values(answer); !values.empty();) {
    const std::string_view name = values.text();
    const char* needed = name.ends_with("overflow_mode") ? "throw" : "0";
    // Old releases would wait a minute for a replica that has died, before a new column is used.
    const bool is_wait = name == "replication_alter_columns_timeout";
    if (is_wait) needed = "3";
    if (values.text() == needed) continue;
    (name == "async_insert" || is_wait ? write_parameters_ : parameters_) +=
        fmt::format("&{}={}", name, needed);
  }
}

void Server::prefer_fresh_replicas() {
  const std::string setting = "max_replica_delay_for_distributed_queries";
  const uint64_t obstacles = number(fmt::format(
      "SELECT count() FROM system.settings WHERE (name = 'readonly' AND value = '1') OR (changed "
      "AND name IN ('{}', 'fallback_to_stale_replicas_for_distributed_queries'))",
      setting));
  if (obstacles == 0) parameters_ += fmt::format("&{}={}", setting, usual_delay_seconds);
}

std::string Server::select(const std::string& sql) {
  return post(sql + " FORMAT RowBinary");
}

uint64_t Server::number(const std::string& sql) {
  return Values(select(sql)).number();
}

void Server::execute(std::string_view statement, const std::string& lock) {
  require_empty(post(statement, write_parameters_ + lock_parameter(lock)));
}

void Server::execute_with(const std::string& sql, const std::string& structure,
                          std::string_view rows, const std::string& lock) {
  const auto release = [this](curl_mime* form) {
    curl_easy_setopt(curl_.get(), CURLOPT_MIMEPOST, nullptr);
    curl_mime_free(form);
  };
  const std::unique_ptr<curl_mime, decltype(release)> form(curl_mime_init(curl_.get()), release);
  curl_mimepart* part = curl_mime_addpart(form.get());
  if (curl_mime_name(part, "given") != CURLE_OK || curl_mime_filename(part, "given") != CURLE_OK ||
      curl_mime_data(part, rows.data(), rows.size()) != CURLE_OK) {
    throw std::bad_alloc();
  }
  set(CURLOPT_MIMEPOST, form.get());
  require_empty(
      perform(fmt::format("{}&given_format=RowBinary&given_structure={}&query={}",
                          lock_parameter(lock), url_encoded(structure), url_encoded(sql))));
}

std::string Server::post(std::string_view body, const std::string& parameters) {
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_POSTFIELDS, static_cast<const void*>(body.data()));
  return perform(parameters);
}

std::string Server::perform(const std::string& parameters) {
  std::string answer;
  char cause[CURL_ERROR_SIZE] = "";
  set(CURLOPT_URL, (url_ + "/?" + parameters_ + parameters).c_str());
  set(CURLOPT_WRITEDATA, &answer);
  set(CURLOPT_XFERINFODATA, this);
  set(CURLOPT_ERRORBUFFER, &cause[0]);
  const CURLcode result = curl_easy_perform(curl_.get());
  set(CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  if (result != CURLE_OK) {
    throw std::runtime_error(url_ + ": " + (cause[0] != '\0' ? cause : curl_easy_strerror(result)));
  }
  long status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) throw Refusal(url_, fmt::format("HTTP {}: {}", status, summary_of(answer)));
  return answer;
}

void Server::require_empty(const std::string& answer) const {
  if (!answer.empty()) throw Refusal(url_, "unexpected answer: " + summary_of(answer));
}

}  // namespace tessera::clickhouse
