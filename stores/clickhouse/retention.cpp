#include "stores/clickhouse/retention.hpp"

#include <fmt/format.h>

#include <charconv>

#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {
namespace {

constexpr int most_days_at_once = 16;

/// For each day before `first_kept`, the server's tables that have rows of it.
std::map<int64_t, std::set<std::string>> old_days(Server& server, int64_t first_kept) {
  const std::string answer = server.select(
      "SELECT DISTINCT table, partition FROM system.parts WHERE active AND database = " +
      sql_text(server.database()));
  std::map<int64_t, std::set<std::string>> days;
  for (Values values(answer); !values.empty();) {
    const std::string_view table = values.text();
    const std::string_view partition = values.text();
    int64_t day = 0;
    const auto [end, error] = std::from_chars(partition.begin(), partition.end(), day);
    if (error == std::errc() && end == partition.end() && day < first_kept)
      days[day].emplace(table);
  }
  return days;
}

}  // namespace

bool drop_old_days(Cluster& cluster, std::chrono::nanoseconds max_age, Context context) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  int dropped = 0;
  for (Server& server : cluster.servers()) {
    for (const auto& [day, tables] : old_days(server, (now - max_age).count() / day_ns)) {
      for (const auto& [name, schema] : cluster.catalogue().schemas()) {
        if (dropped >= most_days_at_once) return false;
        try {
          // Samples go before their rows, so that none is left without them.
          for (const std::string& table : {schema.table, schema.rows_table()}) {
            const std::string data = data_table(table, cluster.name());
            if (!tables.contains(data)) continue;
            server.execute(
                fmt::format("ALTER TABLE {} DROP PARTITION {}", server.table(data), day));
            ++dropped;
          }
        } catch (const Refusal& refusal) {
          context.warn(
              fmt::format("cannot drop day {} of schema '{}': {}", day, name, refusal.what()));
        }
      }
    }
  }
  return true;
}

}  // namespace tessera::clickhouse
