// The two files that a site gives the plugin. A fault is a BadOption that names file and line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "samplers/gpcd/tiles.hpp"

namespace tessera::samplers::gpcd {

/// One Gemini's tiles, from the output of `rtr --interconnect` for the whole machine.
TileMap read_interconnect(const std::string& path, const std::string& router);

struct SiteRegister {
  std::string name;
  uint64_t address;
  size_t line;
};

/// Lines of a name and an address.
std::vector<SiteRegister> read_registers(const std::string& path);

}  // namespace tessera::samplers::gpcd
