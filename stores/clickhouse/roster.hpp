// The table tessera__servers, in which each server of a cluster lists the ids of all.
//
// A server gets its id with its database. So the others can tell one that has lost its data from
// one that is new, also if no collector was running at the time.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "stores/clickhouse/catalogue.hpp"

namespace tessera::clickhouse {

/// Adds the ids of these servers to the list of each. Returns the URLs of those that once had
/// another id, which none has now.
std::set<std::string> update_roster(std::vector<Server>& servers,
                                    const std::vector<Survey>& surveys);

}  // namespace tessera::clickhouse
