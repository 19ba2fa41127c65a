#include "samplers/xe/query.hpp"

#include <fcntl.h>
#include <xf86drm.h>

#include <cstring>
#include <memory>

#include <tessera/fd.hpp>

namespace tessera::samplers::xe {
namespace {

struct Request {
  uint64_t extensions = 0;
  uint32_t query = 0;
  uint32_t size = 0;
  uint64_t buffer = 0;
  uint64_t reserved[2] = {};
};
static_assert(sizeof(Request) == 40);

constexpr unsigned long device_query = DRM_IOWR(DRM_COMMAND_BASE, Request);
constexpr uint32_t engines_query = 0;
constexpr uint32_t gt_list_query = 3;

/// A reply is a count, padding, and the entries.
constexpr size_t reply_head_bytes = 8;
constexpr size_t most_reply_bytes = 1 << 20;

template <class Entry>
std::vector<Entry> query_list(const Fd& node, uint32_t query, const std::string& path) {
  const std::string what = "cannot query " + path;
  // The first call gives the size, and the second must name exactly that.
  Request request{.query = query};
  if (drmIoctl(node.get(), device_query, &request) != 0) throw_errno(what);
  if (request.size < reply_head_bytes || request.size > most_reply_bytes) throw_errno(what, EPROTO);
  std::vector<char> reply(request.size);
  request.buffer = reinterpret_cast<uintptr_t>(reply.data());
  if (drmIoctl(node.get(), device_query, &request) != 0) throw_errno(what);

  uint32_t count = 0;
  memcpy(&count, reply.data(), sizeof count);
  if (count > (reply.size() - reply_head_bytes) / sizeof(Entry)) throw_errno(what, EPROTO);
  std::vector<Entry> entries(count);
  if (count > 0) memcpy(entries.data(), &reply[reply_head_bytes], count * sizeof(Entry));
  return entries;
}

}  // namespace

Topology query_topology(const std::string& render_node) {
  const Fd node(open(render_node.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!node) throw_errno("cannot open " + render_node);

  // The query's number means something else to other drivers, and nodes are renumbered at a rebind.
  const std::unique_ptr<drmVersion, void (*)(drmVersionPtr)> version(drmGetVersion(node.get()),
                                                                     drmFreeVersion);
  if (!version) throw_errno("cannot ask " + render_node + " for its driver");
  if (version->name == nullptr || strcmp(version->name, "xe") != 0) {
    throw_errno(render_node + " belongs to another driver than xe", ENODEV);
  }
  return {query_list<QueriedGt>(node, gt_list_query, render_node),
          query_list<QueriedEngine>(node, engines_query, render_node)};
}

}  // namespace tessera::samplers::xe
