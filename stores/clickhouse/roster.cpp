#include "stores/clickhouse/roster.hpp"

#include <algorithm>

#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {

std::set<std::string> update_roster(std::vector<Server>& servers,
                                    const std::vector<Survey>& surveys) {
  std::map<std::string, std::string> ids;
  for (size_t i = 0; i < servers.size(); ++i) ids[servers[i].url()] = surveys[i].server_id;

  std::set<std::string> emptied;
  for (Server& server : servers) {
    const std::string table = server.table(roster_table);
    std::map<std::string, std::string> unlisted = ids;
    const std::string answer = server.select("SELECT url, server_id FROM " + table);
    for (Values values(answer); !values.empty();) {
      const std::string url = values.string();
      const std::string_view id = values.text();
      if (!ids.contains(url)) continue;
      if (ids[url] == id) unlisted.erase(url);
      const auto has_id = [&](const Survey& survey) { return survey.server_id == id; };
      if (std::none_of(surveys.begin(), surveys.end(), has_id)) emptied.insert(url);
    }
    std::string rows;
    for (const auto& [url, id] : unlisted) {
      put(rows, url);
      put(rows, id);
    }
    if (rows.empty()) continue;
    server.execute_with("INSERT INTO " + table + " SELECT * FROM given", roster_columns, rows);
  }
  return emptied;
}

}  // namespace tessera::clickhouse
