// Tables and columns that the site made beforehand, as to choose their codecs or disks.
#pragma once

#include <string>
#include <vector>

#include "stores/clickhouse/catalogue.hpp"

namespace tessera::clickhouse {

/// Fills in Survey::engines.
void survey_engines(Server& server, Survey& survey);

/// Why the tables that exist under this name cannot hold a schema. Empty if they can.
std::string misfit(const std::string& table, const std::vector<Survey>& surveys);

/// Says which of the site's tables and columns have a schema's or a metric's name, but are not used
/// for it. Empty if there are none.
std::string describe_unused(const Catalogue& catalogue, const std::vector<Survey>& surveys);

}  // namespace tessera::clickhouse
