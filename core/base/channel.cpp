#include "core/base/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "core/base/bytes.hpp"

namespace tessera {
namespace {

/// A msghdr for some bytes and one descriptor.
struct Envelope {
  Envelope(char* bytes, size_t size) : part{bytes, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  iovec part;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
};

}  // namespace

std::pair<Fd, Fd> Channel::make_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw_errno("cannot make a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

void Channel::send(std::string_view bytes, int descriptor) {
  Message& message = unsent_.emplace_back();
  put_word(message.bytes, static_cast<uint32_t>(bytes.size()));
  message.bytes += bytes;
  if (descriptor >= 0) message.descriptor.reset(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  flush();
}

void Channel::flush() {
  while (!unsent_.empty()) {
    Message& message = unsent_.front();
    Envelope envelope(message.bytes.data() + sent_of_first_, message.bytes.size() - sent_of_first_);
    if (const int descriptor = message.descriptor.get(); descriptor >= 0) {
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      rights->cmsg_len = CMSG_LEN(sizeof descriptor);
      std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    } else {
      envelope.header.msg_controllen = 0;
    }
    const ssize_t sent = sendmsg(fd(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (sent < 0) return unsent_.clear();
    message.descriptor.reset();
    sent_of_first_ += sent;
    if (sent_of_first_ < message.bytes.size()) continue;
    sent_of_first_ = 0;
    unsent_.pop_front();
  }
}

std::optional<Channel::Message> Channel::receive() {
  // Reading no further than this message keeps each descriptor with its own.
  constexpr size_t prefix = sizeof(uint32_t);
  if (!read_more(prefix)) return std::nullopt;
  const auto size = ByteReader(partial_.bytes).word<uint32_t>();
  if (size > max_message_) fail<FormatError>("a message of {} bytes is too long", size);
  if (!read_more(prefix + size)) return std::nullopt;
  partial_.bytes.erase(0, prefix);
  return std::exchange(partial_, {});
}

bool Channel::read_more(size_t wanted) {
  std::string& bytes = partial_.bytes;
  while (bytes.size() < wanted) {
    const size_t held = bytes.size();
    bytes.resize(std::min<size_t>(wanted, held + (256 << 10)));
    Envelope envelope(bytes.data() + held, bytes.size() - held);
    const ssize_t got = recvmsg(fd(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) closed_ = true;
    bytes.resize(held + std::max<ssize_t>(got, 0));
    if (got <= 0) return false;
    const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      partial_.descriptor.reset(descriptor);
    }
  }
  return true;
}

std::optional<Channel::Message> Channel::await(Nanos timeout) {
  const Nanos deadline = steady_now() + timeout;
  while (true) {
    flush();
    if (auto message = receive()) return message;
    const Nanos left = deadline - steady_now();
    if (closed_ || left <= 0ns) return std::nullopt;
    pollfd watched{fd(), poll_events(), 0};
    const timespec wait = to_timespec(left);
    ppoll(&watched, 1, &wait, nullptr);
  }
}

}  // namespace tessera
