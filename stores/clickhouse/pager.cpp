#include "stores/clickhouse/pager.hpp"

#include <algorithm>

#include "core/base/format.hpp"
#include "stores/clickhouse/row_binary.hpp"

namespace tessera::stores {
namespace {

using clickhouse::sql_text;
using clickhouse::Values;

constexpr size_t page_bytes = 32 << 20;
constexpr size_t usual_key_bytes = 200;
constexpr uint64_t least_span = 1'000'000'000;
constexpr uint64_t most_span = clickhouse::day_ns;
constexpr size_t page_growth = 16;

uint64_t distance(int64_t one, int64_t other) {
  return static_cast<uint64_t>(std::max(one, other)) - static_cast<uint64_t>(std::min(one, other));
}

/// How a column's values are coded. Every number has 64 bits.
struct Coding {
  bool nullable;
  bool is_text;
  bool is_array;
};

std::string_view take_values(Values& values, const std::vector<Coding>& codings) {
  const std::string_view start = values.rest();
  for (const Coding coding : codings) {
    for (size_t left = coding.is_array ? values.count() : 1; left > 0; --left) {
      if (coding.nullable && !values.present()) continue;
      coding.is_text ? values.text() : values.take(sizeof(uint64_t));
    }
  }
  return start.substr(0, start.size() - values.rest().size());
}

}  // namespace

std::string period_sql(Period period) {
  std::string sql;
  const auto bound = [&](Nanos time, const char* time_test, const char* slice_test) {
    sql += fmt::format("{}time_ns {} {} AND {} {} {}", sql.empty() ? "" : " AND ", time_test,
                       time.count(), clickhouse::slice_sql, slice_test,
                       time.count() / clickhouse::slice_ns);
  };
  if (period.since != Nanos::min()) bound(period.since, ">=", ">=");
  if (period.until != Nanos::max()) bound(period.until, "<", "<=");
  return sql;
}

std::string where_sql(const std::string& condition) {
  return condition.empty() ? "" : " WHERE " + condition;
}

std::optional<std::pair<Nanos, Nanos>> time_range(clickhouse::Server& server,
                                                  const std::string& table,
                                                  const std::string& condition) {
  const std::string answer =
      server.select(fmt::format("SELECT count(), min(time_ns), max(time_ns) FROM {}{}",
                                server.table(table), where_sql(condition)));
  Values values(answer);
  if (values.empty() || values.number() == 0) return std::nullopt;
  const Nanos first(values.number<int64_t>());
  return std::pair(first, Nanos(values.number<int64_t>()));
}

Pager::Pager(clickhouse::Server& server, Request request, Position position)
    : server_(server),
      request_(std::move(request)),
      position_(std::move(position)),
      most_lines_(std::max<size_t>(
          page_bytes / (usual_key_bytes + 9 * request_.columns.size() + request_.text_bytes), 1)) {
  position_.limit = std::min(position_.limit, most_lines_);
}

const std::vector<Pager::Line>& Pager::next_page() {
  lines_.clear();
  while (lines_.empty() && position_.rest.since < position_.rest.until) {
    const Period window = next_window();
    fetch(window) == position_.limit ? go_on_after(lines_.back()) : go_past(window);
  }
  return lines_;
}

/// The server sorts all that a query covers, so that is kept near what a page holds.
Period Pager::next_window() const {
  const Period rest = position_.rest;
  if (distance(rest.since.count(), rest.until.count()) <= position_.span) return rest;
  const Nanos span(position_.span);
  return request_.newest_first ? Period{rest.until - span, rest.until}
                               : Period{rest.since, rest.since + span};
}

std::string Pager::key_sql(const char* direction) const {
  return fmt::format("time_ns{0}, producer{0}, set_name{0}, epoch{0}, seq{0}", direction) +
         (request_.of_rows ? fmt::format(", row_index{}", direction) : "");
}

/// Returns the number of lines that came, with repeats.
size_t Pager::fetch(Period window) {
  std::string columns = key_sql("");
  std::vector<Coding> codings;
  for (const auto& [name, type] : request_.columns) {
    columns += ", " + clickhouse::sql_name(name);
    codings.push_back({type.find("Nullable") != std::string::npos,
                       type.find("String") != std::string::npos, type.starts_with("Array")});
  }
  answer_ = server_.select(
      fmt::format("SELECT {} FROM {} WHERE {}{}{} ORDER BY {} LIMIT {}", columns,
                  server_.table(request_.table), period_sql(window), request_.condition,
                  position_.after, key_sql(request_.newest_first ? " DESC" : ""), position_.limit));
  size_t count = 0;
  for (Values values(answer_); !values.empty(); ++count) {
    const Line line{
        {values.number<int64_t>(), values.text(), values.text(), values.text(), values.number()},
        request_.of_rows ? values.number() : 0,
        take_values(values, codings)};
    // Unlike FINAL, this also finds a repeat that went to another shard after the cluster grew.
    if (lines_.empty() || lines_.back().key != line.key ||
        lines_.back().row_index != line.row_index) {
      lines_.push_back(line);
    }
  }
  return count;
}

void Pager::go_on_after(const Line& last) {
  const Key& key = last.key;
  position_.after = fmt::format(
      " AND ({}) {} ({}, {}, {}, {}, {}{})", key_sql(""), request_.newest_first ? "<" : ">",
      key.time_ns, sql_text(key.producer), sql_text(key.set), sql_text(key.epoch), key.seq,
      request_.of_rows ? fmt::format(", {}", last.row_index) : "");
  if (request_.newest_first) {
    position_.rest.until = Nanos(key.time_ns + 1);
  } else {
    position_.rest.since = Nanos(key.time_ns);
  }
  const size_t limit = std::min(page_growth * position_.limit, most_lines_);
  const uint64_t covered = distance(lines_.front().key.time_ns, key.time_ns);
  position_.span = std::clamp(2 * covered * (limit / position_.limit), least_span, most_span);
  position_.limit = limit;
}

void Pager::go_past(Period window) {
  Period& rest = position_.rest;
  if (request_.newest_first) {
    rest.until = window.since;
  } else {
    rest.since = window.until;
  }
  position_.after.clear();
  if (!lines_.empty() || position_.span < most_span || rest.since >= rest.until) {
    position_.span = std::min(4 * position_.span, most_span);
    return;
  }
  // A whole day was empty. After a node with a wrong clock, the next line may be decades away.
  const auto range = time_range(server_, request_.table, period_sql(rest) + request_.condition);
  rest = range ? Period{range->first, range->second + 1ns} : Period{rest.until, rest.until};
  position_.span = clickhouse::slice_ns;
}

}  // namespace tessera::stores
