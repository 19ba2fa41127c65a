#include "transport/native/protocol.hpp"

#include <algorithm>

#include "core/codec/records.hpp"
#include "core/journal/seq_coding.hpp"
#include "core/model/layout.hpp"

namespace tessera::transport {
namespace {

constexpr std::string_view magic = "TSRA";
constexpr std::string_view known_types = "HDBQKNCEFGMWRAXP";
constexpr size_t max_length_bytes = 5;
constexpr size_t most_holdings = 65'536;
constexpr size_t enough_holdings_bytes = 1 << 20;
constexpr char tls_handshake = 0x16;
constexpr char tls_alert = 0x15;

std::string magic_and_version() {
  std::string payload(magic);
  put_varint(payload, protocol_version);
  return payload;
}

/// Reads a flag that the first release does not send.
bool read_later_flag(ByteReader& input) {
  return !input.empty() && (input.varint() & 1) != 0;
}

void read_version(ByteReader& input) {
  if (input.bytes(magic.size()) != magic) throw FormatError("the peer is not a Tessera daemon");
  if (const uint64_t version = input.varint(); version != protocol_version) {
    fail<FormatError>("protocol version {} is not supported; this release speaks version {}",
                      version, protocol_version);
  }
}

Nanos read_time(ByteReader& input, Nanos most = Nanos(codec::max_time_ns)) {
  return Nanos(input.count(most.count(), "nanoseconds"));
}

}  // namespace

std::optional<FrameHeader> parse_frame_header(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  if (bytes[0] == tls_handshake || bytes[0] == tls_alert) {
    throw FormatError("the peer uses a site key, and this daemon is set to \"insecure\"");
  }
  if (known_types.find(bytes[0]) == std::string_view::npos) {
    throw FormatError("the peer does not speak Tessera's protocol");
  }
  size_t size = 1;
  for (bool more = true; more; more = (bytes[size++] & 0x80) != 0) {
    if (size > max_length_bytes) throw FormatError("a frame's length is over the limit");
    if (size == bytes.size()) return std::nullopt;
  }
  FrameHeader header{FrameType{static_cast<uint8_t>(bytes[0])}, size, 0};
  const bool is_long = header.is_data() || header.lists_nodes() || header.lists_samples();
  header.payload_size =
      ByteReader(bytes.substr(1))
          .count(is_long ? max_frame_size : max_control_frame_size, "bytes in a frame");
  return header;
}

void put_frame(std::string& out, FrameType type, std::string_view payload) {
  put_string(out += static_cast<char>(type), payload);
}

std::string encode(const Hello& hello) {
  std::string payload = magic_and_version();
  put_string(payload, hello.name);
  for (const Nanos time : {hello.wall_time, hello.every, hello.timeout}) {
    put_varint(payload, time.count());
  }
  put_varint(payload, hello.is_partner ? 1 : 0);
  return payload;
}

Hello parse_hello(std::string_view payload) {
  ByteReader input(payload);
  read_version(input);
  Hello hello{std::string(input.string()), read_time(input), read_time(input, 1h),
              read_time(input, 1h), read_later_flag(input)};
  check_name(hello.name, "the peer's name");
  if (hello.timeout < 500ms) throw FormatError("the peer's timeout is too short");
  return hello;
}

std::string encode(const Welcome& welcome) {
  std::string payload = magic_and_version();
  put_varint(payload, welcome.knows_node_frames ? 1 : 0);
  return payload;
}

Welcome parse_welcome(std::string_view payload) {
  ByteReader input(payload);
  read_version(input);
  return {read_later_flag(input)};
}

std::string encode(const NodeTimes& nodes) {
  std::string payload;
  for (const auto& [name, time] : nodes) {
    put_string(payload, name);
    put_varint(payload, zigzag(time.count()));
  }
  return payload;
}

NodeTimes parse_node_times(std::string_view payload) {
  constexpr Nanos century = 36'525 * 24h;
  NodeTimes nodes;
  for (ByteReader input(payload); !input.empty();) {
    if (nodes.size() == codec::peer_limits.sets) throw FormatError("a list of nodes is too long");
    const std::string_view name = input.string();
    check_name(name, "a node's name");
    nodes.emplace_back(name, std::clamp(Nanos(unzigzag(input.varint())), -century, century));
  }
  return nodes;
}

std::string encode_holes(std::span<const journal::Ledger::Span> holes) {
  std::string payload;
  for (const journal::Ledger::Span& span : holes) journal::put_span(payload, span);
  return payload;
}

std::string answer_holes(std::string_view payload, const journal::Ledger& ledger) {
  std::string answer;
  ByteReader input(payload);
  for (size_t count = 0;
       !input.empty() && count < most_holdings && answer.size() < enough_holdings_bytes; ++count)
    journal::put_ranges(answer, ledger.held_within(journal::read_span(input)));
  return answer;
}

std::vector<journal::SeqRanges> parse_holdings(std::string_view payload) {
  std::vector<journal::SeqRanges> holdings;
  for (ByteReader input(payload); !input.empty();) {
    if (holdings.size() == most_holdings) throw FormatError("a list of samples is too long");
    holdings.push_back(journal::read_ranges(input));
  }
  return holdings;
}

std::string encode(const Ack& ack) {
  std::string payload;
  put_varint(payload, ack.frames);
  put_varint(payload, ack.wall_time.count());
  return payload;
}

Ack parse_ack(std::string_view payload) {
  ByteReader input(payload);
  return {input.varint(), read_time(input)};
}

std::string encode_keep_alive(Nanos skew) {
  std::string payload;
  put_varint(payload, zigzag(skew.count()));
  return payload;
}

Nanos parse_keep_alive(std::string_view payload) {
  return Nanos(unzigzag(ByteReader(payload).varint()));
}

}  // namespace tessera::transport
