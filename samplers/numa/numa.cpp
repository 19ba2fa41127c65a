#include <tessera/sampler.hpp>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/keyed_table.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers {
namespace {

Schema schema() {
  return {"numa",
          {},
          "numa_node",
          {counter("numa_hit", "events", "Allocations meant for this node and made here"),
           counter("numa_miss", "events", "Allocations meant for another node but made here"),
           counter("numa_foreign", "events", "Allocations meant for this node but made elsewhere"),
           counter("interleave_hit", "events", "Interleaved allocations made here as meant"),
           counter("local_node", "events", "Allocations made here for this node's CPUs"),
           counter("other_node", "events", "Allocations made here for other nodes' CPUs")}};
}

class Numa {
 public:
  static PluginInfo info() {
    Schema listed = schema();
    listed.row_metrics.push_back(gauge("KEY", "kB", "Each line of the node's meminfo, unscaled"));
    return {.name = "numa",
            .summary = "Memory use and page placement of each NUMA node",
            .schemas = {listed}};
  }

  explicit Numa(Context context)
      : directory_(context.path("/sys/devices/system/node")),
        warnings_(context),
        table_(context, schema()) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    table_.fill([&] {
      for (size_t row = 0; row < nodes_.size(); ++row) {
        scan_numastat(nodes_[row].numastat, row);
        scan_meminfo(nodes_[row].meminfo, row);
      }
    });
  }

 private:
  struct Node {
    SourceFile numastat;
    SourceFile meminfo;
  };

  void discover() {
    nodes_.clear();
    std::vector<std::string> labels;
    for (const std::string& name : watch_.list(directory_)) {
      if (!is_numbered(name, "node")) continue;
      const std::string node = directory_ + "/" + name;
      nodes_.push_back({{warnings_, node + "/numastat"}, {warnings_, node + "/meminfo"}});
      labels.push_back(name);
    }
    if (nodes_.empty()) {
      throw Unavailable("no NUMA node in " + directory_ + "; the kernel needs CONFIG_NUMA");
    }
    table_.set_rows(std::move(labels));
  }

  void scan_numastat(SourceFile& file, size_t row) {
    file.for_each_line([&](std::string_view line) {
      const std::string_view key = take_word(line);
      table_.put(row, key, file.number_in(trimmed(line)),
                 [](const std::string& name) { return counter(name, "events", ""); });
    });
  }

  /// Its lines are like "Node 0 Active(anon):  124 kB", and "Node 0 HugePages_Free:  0".
  void scan_meminfo(SourceFile& file, size_t row) {
    file.for_each_line([&](std::string_view line) {
      std::string_view rest = line;
      if (take_word(rest) != "Node" || !take_number(rest)) {
        return file.reject(line, "'Node N KEY: VALUE'");
      }
      const std::string_view key = trimmed(take_until(rest, ':'));
      const auto value = file.number_in(take_word(rest));
      // A count of pages that has fallen below 0 is printed as unsigned.
      if (value > uint64_t{INT64_MAX}) return;
      table_.put(row, key, value, [&](const std::string& name) {
        return gauge(name, std::string(take_word(rest)), "");
      });
    });
  }

  std::string directory_;
  WarningLog warnings_;
  DirectoryWatch watch_;
  std::vector<Node> nodes_;
  KeyedTable table_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Numa)
