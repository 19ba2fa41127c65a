#include <tessera/sampler.hpp>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"
#include "samplers/common/table.hpp"

namespace tessera::samplers {
namespace {

/// The keys in /proc/stat of the set's own values, in the schema's order. The first number after
/// intr and softirq is the total.
constexpr std::string_view keys[] = {"ctxt",          "btime", "processes", "procs_running",
                                     "procs_blocked", "intr",  "softirq"};

Schema schema() {
  return {"cpustat",
          {counter("ctxt", "events", "Context switches"),
           constant("btime", "seconds", "Time of boot, since 1970"),
           counter("processes", "tasks", "Processes and threads made"),
           gauge("procs_running", "tasks", "Tasks that can run now"),
           gauge("procs_blocked", "tasks", "Tasks waiting for I/O"),
           counter("hwintr_count", "events", "Hardware interrupts"),
           counter("softirq_count", "events", "Software interrupts")},
          "cpu",
          {counter("user", "jiffies", "Time in user mode, guests included"),
           counter("nice", "jiffies", "Time in user mode at low priority, guests included"),
           counter("system", "jiffies", "Time in the kernel"),
           counter("idle", "jiffies", "Time idle; can step back slightly"),
           counter("iowait", "jiffies", "Time idle with I/O pending; can step back slightly"),
           counter("irq", "jiffies", "Time in hardware interrupts"),
           counter("softirq", "jiffies", "Time in software interrupts"),
           counter("steal", "jiffies", "Time taken by the hypervisor"),
           counter("guest", "jiffies", "Time running guests"),
           counter("guest_nice", "jiffies", "Time running guests at low priority")}};
}

bool is_cpu(std::string_view key) {
  return key == "cpu" || is_numbered(key, "cpu");
}

class Cpustat {
 public:
  static PluginInfo info() {
    return {.name = "cpustat",
            .summary = "CPU time and scheduler counts, from /proc/stat",
            .schemas = {schema()}};
  }

  explicit Cpustat(Context context) : file_(context.path("/proc/stat")), set_(context) {}

  void sample() {
    const std::string_view content = file_.read();
    Rows::fill(set_, schema_, [&](Rows& rows) { scan(content, rows); });
  }

 private:
  void scan(std::string_view content, Rows& rows) {
    bool has_cpu = false;
    while (!content.empty()) {
      std::string_view line = take_line(content);
      const std::string_view key = take_word(line);
      if (is_cpu(key)) {
        has_cpu = true;
        // An offline CPU has no line, and an old kernel's lines end early.
        const Values row = rows.next(key);
        for (size_t i = 0; i < schema_.row_metrics.size(); ++i) row.put(i, take_number(line));
      } else if (const auto* known = std::find(keys, std::end(keys), key);
                 known != std::end(keys)) {
        set_.put(known - keys, take_number(line));
      }
    }
    if (!has_cpu) throw std::runtime_error(file_.path() + " has no cpu line");
  }

  const Schema schema_ = schema();
  KernelFile file_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Cpustat)
