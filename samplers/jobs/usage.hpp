// What a job holds and uses: the metrics of its row, and the cgroup files that give them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include <tessera/sampler.hpp>

#include "samplers/jobs/cgroup_files.hpp"

namespace tessera::samplers::jobs {

/// Cgroup v2's one hierarchy, and those that Slurm uses in v1. A job's cgroups are consulted in
/// this order, since the first two show most cheaply whether it runs.
enum class Hierarchy : uint8_t { unified, freezer, cpuacct, cpuset, memory };

/// In the schema's order.
enum class Column : uint8_t {
  uid,
  user,
  cpus,
  cpu_count,
  cpu_time,
  cpu_user_time,
  cpu_system_time,
  memory_used,
  memory_peak,
  memory_limit,
  memory_anon,
  memory_file,
  swap_used,
  oom_kills,
  io_read_bytes,
  io_write_bytes,
  io_reads,
  io_writes,
  cpu_stall_some,
  cpu_stall_full,
  memory_stall_some,
  memory_stall_full,
  io_stall_some,
  io_stall_full,
  end
};

/// The initial room for the list in `cpus`. It grows on demand, since the maximum would take 94% of
/// every row.
constexpr uint32_t least_cpus_bytes = 128;
constexpr uint32_t most_cpus_bytes = 4096;

Schema schema(uint32_t cpus_bytes);

/// One row, gathered before the set's rows are known. Its texts last until the next round.
struct Usage {
  std::optional<uint64_t>& operator[](Column column) {
    return numbers[static_cast<size_t>(column)];
  }
  void put_into(const Values& row) const;

  std::array<std::optional<uint64_t>, static_cast<size_t>(Column::end)> numbers;
  std::string_view user;
  std::string_view cpus;
};

/// The node's count of OOM kills, read at most once a round, and only if asked for.
class NodeKills {
 public:
  explicit NodeKills(Context context) : vmstat_(context.path("/proc/vmstat")) {}

  void begin_round() { current_ = false; }
  std::optional<uint64_t> count() {
    if (!std::exchange(current_, true)) count_ = value_of(vmstat_.text(), "oom_kill");
    return count_;
  }

 private:
  CgroupFile vmstat_;
  std::optional<uint64_t> count_;
  bool current_ = false;
};

/// Reads the columns that one cgroup of a job has, and leaves the others alone.
class UsageReader {
 public:
  virtual ~UsageReader() = default;
  virtual void read(Usage& usage) = 0;
};

/// Returns null for a hierarchy that counts nothing. `node_kills` must outlive the reader.
std::unique_ptr<UsageReader> make_usage_reader(Context context, Hierarchy hierarchy,
                                               const std::string& path, NodeKills& node_kills);

}  // namespace tessera::samplers::jobs
