#include <tessera/sampler.hpp>

#include "samplers/common/source_file.hpp"
#include "samplers/common/table.hpp"

namespace tessera::samplers {
namespace {

constexpr const char* resources[] = {"cpu", "memory", "io", "irq"};
/// Each of the lines "some" and "full" has these, in the schema's order.
constexpr std::string_view keys[] = {"avg10", "avg60", "avg300", "total"};

Schema schema() {
  Schema result{"pressure", {}, "resource"};
  for (const std::string line : {"some", "full"}) {
    const std::string stalled = line == "some" ? "some task stalled" : "all busy tasks stalled";
    for (const std::string seconds : {"10", "60", "300"}) {
      result.row_metrics.push_back(
          gauge(line + "_avg" + seconds, "percent",
                "Share of time with " + stalled + ", over " + seconds + " s", Type::f64));
    }
    result.row_metrics.push_back(counter(line + "_total", "microseconds", "Time with " + stalled));
  }
  return result;
}

class Pressure {
 public:
  static PluginInfo info() {
    return {.name = "pressure",
            .summary = "Time that tasks stall on CPU, memory and I/O, from /proc/pressure",
            .schemas = {schema()}};
  }

  explicit Pressure(Context context)
      : directory_(context.path("/proc/pressure")), warnings_(context), set_(context) {
    for (const char* name : resources) {
      resources_.push_back({name, {warnings_, directory_ + "/" + name}});
    }
  }

  void sample() {
    bool offered = false;
    for (Resource& resource : resources_) {
      resource.content = resource.file.text();
      offered = offered || !resource.file.unsupported();
    }
    if (!offered) {
      throw Unavailable("this kernel gives no figures in " + directory_ +
                        "; it needs CONFIG_PSI, and perhaps psi=1 on its command line");
    }
    Rows::fill(set_, schema_, [&](Rows& rows) {
      for (Resource& resource : resources_) {
        if (!resource.file.unsupported()) scan(resource, rows.next(resource.name));
      }
    });
  }

 private:
  struct Resource {
    std::string_view name;
    SourceFile file;
    std::optional<std::string_view> content;
  };

  static void scan(Resource& resource, const Values& row) {
    if (!resource.content) return;
    std::string_view content = *resource.content;
    do {
      std::string_view line = take_line(content);
      const std::string_view which = take_word(line);
      // The task that keeps a CPU busy is not stalled, so a whole node's "full" line is always
      // zero.
      if (which == "full" && resource.name == "cpu") continue;
      if (which == "some" || which == "full") {
        scan_line(resource.file, line, row, which == "some" ? 0 : std::size(keys));
      } else {
        resource.file.reject(which, "'some' or 'full'");
      }
    } while (!content.empty());
  }

  static void scan_line(SourceFile& file, std::string_view line, const Values& row, size_t first) {
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
      const auto* key = std::find(keys, std::end(keys), take_until(word, '='));
      if (key == std::end(keys)) continue;
      const size_t metric = first + (key - keys);
      if (*key == "total") {
        row.put(metric, file.number_in(word));
      } else if (const auto share = to_number<double>(word); share >= 0.0 && share <= 100.0) {
        row.put(metric, share);
      } else {
        file.reject(word, "a percentage");
      }
    }
  }

  const Schema schema_ = schema();
  std::string directory_;
  WarningLog warnings_;
  std::vector<Resource> resources_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Pressure)
