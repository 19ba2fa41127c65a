#include "transport/native/framed_connection.hpp"

#include <sys/socket.h>

namespace tessera::transport {
namespace {

/// Reads go only this far past a frame, so that a peer that must wait costs little memory.
constexpr size_t look_ahead = 2048;
/// After this much, the other connections get their turn.
constexpr size_t bytes_a_turn = 64 << 10;
constexpr size_t kept_capacity = 4096;

void shrink(std::string& buffer) {
  if (buffer.capacity() > kept_capacity && buffer.size() < kept_capacity) buffer.shrink_to_fit();
}

}  // namespace

FramedConnection::FramedConnection(EventLoop& loop, Fd socket, const TlsContext& tls_context,
                                   Side side, Owner& owner)
    : owner_(owner),
      socket_(std::move(socket), tls_context, side),
      watch_(loop, socket_.fd(), [this] { on_ready(); }) {
  watch_.when_readable();
}

void FramedConnection::flush() {
  if (!write_failure_.empty()) return;
  size_t written = 0;
  try {
    while (written < output_.size()) {
      const size_t taken = socket_.write(std::string_view(output_).substr(written));
      if (taken == 0) {
        if (socket_.wants_to_write()) watch_.when_writable();
        break;
      }
      written += taken;
    }
  } catch (const SocketClosed& cause) {
    write_failure_ = cause.what();
    ::shutdown(socket_.fd(), SHUT_WR);
    watch_.when_writable();  // it is so at once, and on_ready() reports the failure
  }
  output_.erase(0, written);
  flushing_ = !output_.empty();
  if (output_.empty() && output_.capacity() > 2 * bytes_a_turn) output_.shrink_to_fit();
}

void FramedConnection::resume() {
  held_ = false;
  last_heard_ = steady_now();
  on_ready();
}

void FramedConnection::on_ready() {
  try {
    // Reading comes first: a refusal or a last ack may lie behind a failed write.
    if (!held_) receive();
    if (flushing_) flush();
    if (!write_failure_.empty()) throw SocketClosed(write_failure_);
  } catch (const SocketClosed& cause) {
    owner_.closed(write_failure_.empty() ? cause.what() : std::string(write_failure_), false);
  } catch (const FormatError& cause) {
    owner_.closed(cause.what(), true);
  }
}

void FramedConnection::receive() {
  size_t total = 0;
  bool drained = false;
  for (size_t wanted = deliver(); !held_; wanted = deliver()) {
    if ((drained || total >= bytes_a_turn) && !socket_.has_buffered_input()) {
      watch_.when_readable();
      break;
    }
    char buffer[16 << 10];
    wanted = std::min(wanted, sizeof buffer);
    const size_t got = socket_.read(buffer, wanted);
    if (got == 0 && socket_.wants_to_write()) watch_.when_writable();
    if (got > 0) last_heard_ = steady_now();
    input_.append(buffer, got);
    total += got;
    drained = got < wanted;
  }
  if (!admitted_) shrink(input_);
}

size_t FramedConnection::deliver() {
  std::string_view rest = input_;
  size_t missing = 0;
  while (const std::optional<FrameHeader> header = parse_frame_header(rest)) {
    admitted_ = admitted_ || owner_.may_receive(*header);
    held_ = !admitted_;
    const size_t frame_size = header->size + header->payload_size;
    missing = frame_size - std::min(frame_size, rest.size());
    if (held_ || missing > 0) break;
    admitted_ = false;
    owner_.received(header->type, rest.substr(header->size, header->payload_size));
    rest.remove_prefix(frame_size);
  }
  input_.erase(0, input_.size() - rest.size());
  return missing + look_ahead;
}

}  // namespace tessera::transport
