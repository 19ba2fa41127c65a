// The frames of the native protocol (docs/protocol.md). Each is a type byte, a varint length and
// a payload. Every parser here throws FormatError.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"
#include "core/base/clock.hpp"
#include "core/journal/ledger.hpp"

namespace tessera::transport {

constexpr uint64_t protocol_version = 1;
constexpr size_t max_frame_size = 32 << 20;
/// This limit holds for all frames but data and lists.
constexpr size_t max_control_frame_size = 1024;

enum class FrameType : uint8_t {
  // From the sender:
  hello = 'H',
  data = 'D',
  backlog = 'B',  ///< Data with more behind it. It may have to wait its turn.
  ack_request = 'Q',
  keep_alive = 'K',
  delays = 'N',   ///< How long the samples of nodes took to reach the sender.
  clocks = 'C',   ///< How far the clocks of nodes are from the sender's.
  enquiry = 'E',  ///< A partner asks which nodes report here.
  alerts = 'F',   ///< A partner tells which alerts are firing there.
  forget = 'G',   ///< A partner tells which nodes are gone for good.
  holes = 'M',    ///< A partner asks which of the samples that it lacks are here.
  // From the receiver:
  welcome = 'W',
  refusal = 'R',
  ack = 'A',
  expectations = 'X',  ///< The answer to an enquiry: in how long each node is due here.
  holdings = 'P',      ///< The answer to `holes`.
};

struct FrameHeader {
  FrameType type;
  size_t size;  ///< Of the header itself.
  size_t payload_size;

  bool is_data() const { return type == FrameType::data || type == FrameType::backlog; }
  bool lists_nodes() const {
    return type == FrameType::delays || type == FrameType::clocks || type == FrameType::forget ||
           type == FrameType::expectations || type == FrameType::alerts;
  }
  bool lists_samples() const { return type == FrameType::holes || type == FrameType::holdings; }
};

/// The header that `bytes` begin with, once it is all there.
std::optional<FrameHeader> parse_frame_header(std::string_view bytes);
void put_frame(std::string& out, FrameType type, std::string_view payload);

struct Hello {
  std::string name;
  Nanos wall_time{};
  Nanos every{};            ///< How often it sends.
  Nanos timeout{};          ///< It gives up after this long a silence.
  bool is_partner = false;  ///< It has come to enquire, and sends no samples.
};
std::string encode(const Hello& hello);
Hello parse_hello(std::string_view payload);

struct Welcome {
  bool knows_node_frames = true;  ///< The receiver takes delays, clocks and enquiries.
};
std::string encode(const Welcome& welcome);
Welcome parse_welcome(std::string_view payload);

/// The payload of the frames that list nodes.
using NodeTimes = std::vector<std::pair<std::string, Nanos>>;
std::string encode(const NodeTimes& nodes);
NodeTimes parse_node_times(std::string_view payload);

std::string encode_holes(std::span<const journal::Ledger::Span> holes);
/// The holdings for the payload of a frame of holes. They may stop short of its end.
std::string answer_holes(std::string_view payload, const journal::Ledger& ledger);
std::vector<journal::SeqRanges> parse_holdings(std::string_view payload);

struct Ack {
  uint64_t frames = 0;  ///< Data frames of this connection that are synced in the journal.
  Nanos wall_time{};
};
std::string encode(const Ack& ack);
Ack parse_ack(std::string_view payload);

/// A keep-alive tells how far the sender's clock is ahead, by the last ack.
std::string encode_keep_alive(Nanos skew);
Nanos parse_keep_alive(std::string_view payload);

}  // namespace tessera::transport
