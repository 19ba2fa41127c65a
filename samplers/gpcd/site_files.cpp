#include "samplers/gpcd/site_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <functional>
#include <map>

#include <tessera/context.hpp>
#include <tessera/fd.hpp>

#include "samplers/common/scan.hpp"

namespace tessera::samplers::gpcd {
namespace {

constexpr size_t most_file_bytes = 256 << 20;
constexpr size_t most_line_bytes = 4096;
constexpr size_t most_registers = 4096;
constexpr size_t most_name_bytes = 255;

/// What is wrong with a line. for_each_line() adds the file and the line number.
struct BadLine : std::runtime_error {
  using runtime_error::runtime_error;
};

Fd open_site_file(const std::string& path) {
  Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    throw BadOption("cannot read " + path + ": " + strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) throw BadOption(path + " is not a regular file");
  if (static_cast<size_t>(status.st_size) > most_file_bytes) {
    throw BadOption(path + " is over the limit of 256 MiB");
  }
  return file;
}

std::string_view content_of(std::string_view line) {
  if (line.size() > most_line_bytes) throw BadLine("the line is over the limit of 4096 bytes");
  if (line.find('\0') != std::string_view::npos) {
    throw BadLine("the line holds a NUL byte; save the file as ASCII or UTF-8, not UTF-16");
  }
  line = without_byte_order_mark(line);
  return trimmed(take_until(line, '#'));
}

/// Visits each line that holds more than blanks and a comment. A large machine's interconnect is
/// tens of megabytes, which a compute node should not have to hold: so it is read piece by piece.
void for_each_line(const std::string& path,
                   const std::function<void(std::string_view line, size_t number)>& visit) {
  const Fd file = open_site_file(path);
  std::vector<char> piece(64 << 10);
  std::string line;
  size_t number = 1;
  const auto end_line = [&] {
    if (const std::string_view content = content_of(line); !content.empty()) visit(content, number);
    line.clear();
    ++number;
  };
  try {
    char previous = 0;
    while (const ssize_t got = read(file.get(), piece.data(), piece.size())) {
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw_errno("cannot read " + path);
      for (const char letter : std::string_view(piece.data(), got)) {
        if (letter != '\r' && letter != '\n') line += letter;
        const bool ends = letter == '\r' || (letter == '\n' && previous != '\r');
        if (ends || line.size() > most_line_bytes) end_line();
        previous = letter;
      }
    }
    end_line();
  } catch (const BadLine& fault) {
    throw BadOption(path + ":" + std::to_string(number) + ": " + fault.what());
  }
}

bool starts_like(std::string_view text, std::string_view start) {
  const auto same = [](unsigned char a, unsigned char b) { return tolower(a) == tolower(b); };
  return text.size() >= start.size() && std::equal(start.begin(), start.end(), text.begin(), same);
}

bool is_like(std::string_view text, std::string_view word) {
  return text.size() == word.size() && starts_like(text, word);
}

std::string quoted(std::string_view word) {
  return "'" + std::string(word.substr(0, 80)) + "'";
}

/// `rest` follows the "l" of a tile's name.
size_t parse_tile(std::string_view rest) {
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
  if (digits.size() != 2 || digits[0] > '5' || digits[1] > '7') {
    throw BadLine("the tile must be a row from 0 to 5 and a column from 0 to 7, as in l57");
  }
  const size_t tile = (digits[0] - '0') * tile_columns + (digits[1] - '0');
  if (faces_nic(tile)) throw BadLine("tile " + tile_label(tile) + " faces a NIC, not the torus");
  return tile;
}

size_t parse_direction(std::string_view word) {
  for (size_t direction = 0; direction < directions.size(); ++direction) {
    if (is_like(word, directions[direction])) return direction;
  }
  throw BadLine(quoted(word) + " is not one of X+, X-, Y+, Y-, Z+ and Z-");
}

uint64_t parse_speed(std::string_view type) {
  // Three lanes of 6.25, 5 and 3.125 Gbit/s.
  if (starts_like(type, "mezza")) return 2'343'750'000;
  if (starts_like(type, "backp")) return 1'875'000'000;
  if (starts_like(type, "cable")) return 1'171'875'000;
  throw BadLine("the link type " + quoted(type) + " is not mezzanine, backplane or cable");
}

/// Looks only at the arrow and the line's end, since the brackets and the label may hold anything.
TileLink parse_link(std::string_view line) {
  const size_t arrow = line.find("->");
  if (arrow == std::string_view::npos) {
    throw BadLine("expected TILE DIRECTION -> TILE LABEL TYPE, as 'rtr --interconnect' prints");
  }
  const auto last_word = [](std::string_view text) {
    return text.substr(text.find_last_of(" \t:]") + 1);
  };
  return {parse_direction(last_word(trimmed(line.substr(0, arrow)))), parse_speed(last_word(line))};
}

/// A spreadsheet's separators and quotes count as blanks.
std::vector<std::string_view> split_fields(std::string_view line) {
  constexpr std::string_view separators = " \t,;\"";
  std::vector<std::string_view> fields;
  for (size_t at = line.find_first_not_of(separators); at != std::string_view::npos;) {
    const size_t end = line.find_first_of(separators, at);
    fields.push_back(line.substr(at, end - at));
    at = line.find_first_not_of(separators, end);
  }
  return fields;
}

std::string parse_name(std::string_view word) {
  if (word.size() > most_name_bytes) throw BadLine("the name is over the limit of 255 bytes");
  if (!std::all_of(word.begin(), word.end(), [](char c) { return c > ' ' && c <= '~'; })) {
    throw BadLine("the name holds a character that is not printable ASCII");
  }
  return std::string(word);
}

uint64_t parse_address(std::string_view word) {
  // The prefix is required, since 2001380 could be meant as decimal or as hexadecimal.
  if (uint64_t address = 0; starts_like(word, "0x")) {
    const auto [end, error] = std::from_chars(word.begin() + 2, word.end(), address, 16);
    if (error == std::errc() && end == word.end()) return address;
  }
  throw BadLine(quoted(word) + " is not an address in hexadecimal, such as 0x2140060");
}

}  // namespace

TileMap read_interconnect(const std::string& path, const std::string& router) {
  const std::string prefix = router + "l";
  TileMap map;
  for_each_line(path, [&](std::string_view line, size_t /*number*/) {
    if (!starts_like(line, prefix)) return;
    const size_t tile = parse_tile(line.substr(prefix.size()));
    const TileLink link = parse_link(line);
    if (map[tile] && *map[tile] != link) {
      throw BadLine("tile " + tile_label(tile) + " has another link on an earlier line");
    }
    map[tile] = link;
  });
  if (map == TileMap{}) {
    throw BadOption(path + " has no line that begins with a tile of router " + router +
                    "; it should be this machine's output of 'rtr --interconnect'");
  }
  return map;
}

std::vector<SiteRegister> read_registers(const std::string& path) {
  std::vector<SiteRegister> registers;
  std::map<std::string, size_t> lines;
  for_each_line(path, [&](std::string_view line, size_t number) {
    const std::vector<std::string_view> fields = split_fields(line);
    if (fields.empty()) return;
    if (fields.size() != 2) {
      throw BadLine("expected a name and an address, two words and not " +
                    std::to_string(fields.size()) + "; # begins a comment");
    }
    if (is_like(fields[1], "address")) return;  // a heading
    if (registers.size() == most_registers) throw BadLine("over the limit of 4096 registers");
    registers.push_back({parse_name(fields[0]), parse_address(fields[1]), number});
    if (const auto [first, is_new] = lines.emplace(registers.back().name, number); !is_new) {
      throw BadLine(quoted(fields[0]) + " is already on line " + std::to_string(first->second));
    }
  });
  if (registers.empty()) throw BadOption(path + " names no register");
  return registers;
}

}  // namespace tessera::samplers::gpcd
