#include "samplers/gpcd/device.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include <tessera/context.hpp>

#include "samplers/common/clock.hpp"

namespace tessera::samplers::gpcd {
namespace {

constexpr unsigned long read_request = 0x6701;
/// On a regular file, Linux takes this for FIBMAP.
constexpr unsigned long old_read_request = 0x1;

/// The driver accepts 1552 registers, but Cray's library never sends more than this.
constexpr size_t most_per_request = 1024;

}  // namespace

struct Device::AccessBlock {
  uint32_t count;
  uint32_t nic_addr;  ///< 0 for the local chip.
  const uint64_t* addresses;
  uint64_t* values;
};

Device::Device(std::string path) : path_(std::move(path)) {
  open();
}

void Device::open() {
  // Cray's library opens it for writing too, and whether the driver needs that is not known.
  constexpr int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  fd_.reset(::open(path_.c_str(), O_RDWR | flags));
  if (!fd_ && errno == EACCES) fd_.reset(::open(path_.c_str(), O_RDONLY | flags));
  if (!fd_) {
    const int error = errno;
    const std::string cause = "cannot open " + path_ + ": " + strerror(error);
    if (error == ENOENT || error == ENODEV || error == ENXIO) {
      throw Unavailable("no Gemini or Aries router (" + cause +
                        "); on a Cray node, load the gpcd driver or set the option 'device'");
    }
    if (error == EACCES || error == EPERM) {
      throw Unavailable("no privilege (" + cause + "); run as root, or grant access to the device");
    }
    throw std::runtime_error(cause);
  }
  struct stat status{};
  is_character_device_ = fstat(fd_.get(), &status) == 0 && S_ISCHR(status.st_mode);
}

int Device::read(Batch& batch) {
  if (!fd_) open();
  const int64_t began = raw_clock_ns();
  for (size_t first = 0; first < batch.values_.size(); first += most_per_request) {
    const size_t count = std::min(most_per_request, batch.values_.size() - first);
    const AccessBlock block{static_cast<uint32_t>(count), 0, &batch.addresses_[first],
                            &batch.values_[first]};
    if (const int error = request_ ? send(*request_, block) : negotiate(block)) return error;
  }
  batch.previous_ = std::exchange(batch.last_, Batch::ReadTime{began, raw_clock_ns()});
  return 0;
}

int Device::negotiate(const AccessBlock& block) {
  const int error = send(read_request, block);
  if (error == 0) request_ = read_request;
  if (error != ENOTTY && error != EINVAL) return error;

  const int old_error = send(old_read_request, block);
  if (old_error == 0) request_ = old_read_request;
  // If both request numbers fail, the error comes from the one that the driver recognised.
  return old_error == ENOTTY ? error : old_error;
}

int Device::send(unsigned long request, AccessBlock block) const {
  if (request == old_read_request && !is_character_device_) return ENOTTY;
  // Success is 0 or a count. A smaller count is a short read only if the last value is not there.
  constexpr uint64_t unwritten = 0xdeadfeed'deadfeed;
  const int count = static_cast<int>(block.count);
  uint64_t& last = block.values[count - 1];
  last = unwritten;
  int result = ioctl(fd_.get(), request, &block);
  while (result == -1 && errno == EINTR) result = ioctl(fd_.get(), request, &block);
  if (result == -1) return errno;
  return result < count && last == unwritten ? EIO : 0;
}

}  // namespace tessera::samplers::gpcd
