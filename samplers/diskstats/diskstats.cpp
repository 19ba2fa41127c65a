#include <array>

#include <tessera/sampler.hpp>

#include "samplers/common/name_filter.hpp"
#include "samplers/common/source_file.hpp"
#include "samplers/common/table.hpp"
#include "samplers/diskstats/disk_links.hpp"

namespace tessera::samplers {
namespace {

/// The kernel prints these with 32 bits on every machine.
Metric milliseconds(const char* name, const std::string& help) {
  return counter(name, "milliseconds", help + "; wraps at 2^32", Type::u32);
}

/// The numbers are in the order of the file's columns.
Schema schema() {
  return {"diskstats",
          {},
          "device",
          {counter("reads", "requests", "Reads completed"),
           counter("reads_merged", "requests", "Reads merged with a neighbour"),
           counter("read_sectors", "sectors", "Sectors of 512 bytes read"),
           milliseconds("read_time", "Time of all reads, summed"),
           counter("writes", "requests", "Writes completed"),
           counter("writes_merged", "requests", "Writes merged with a neighbour"),
           counter("write_sectors", "sectors", "Sectors of 512 bytes written"),
           milliseconds("write_time", "Time of all writes, summed"),
           gauge("in_flight", "requests", "Requests in progress"),
           milliseconds("busy_time", "Time with a request in progress"),
           milliseconds("queue_time", "Time of all requests, summed"),
           counter("discards", "requests", "Discards completed"),
           counter("discards_merged", "requests", "Discards merged with a neighbour"),
           counter("discard_sectors", "sectors", "Sectors of 512 bytes discarded"),
           milliseconds("discard_time", "Time of all discards, summed"),
           counter("flushes", "requests", "Flushes completed"),
           milliseconds("flush_time", "Time of all flushes, summed"), HardwareColumn::metric()}};
}

class Diskstats {
 public:
  static PluginInfo info() {
    return {.name = "diskstats",
            .summary = "Requests, sectors and time of each block device, from /proc/diskstats",
            .options = NameFilter::options("devices"),
            .schemas = {schema()}};
  }

  explicit Diskstats(Context context)
      : warnings_(context),
        file_(warnings_, context.path("/proc/diskstats")),
        filter_(context),
        hardware_(context.path("/sys/class/block"), disk_links),
        set_(context) {}

  void sample() {
    const std::string_view content = file_.read();
    const bool changed = Rows::fill(set_, schema_, [&](Rows& rows) {
      used_rows_ = 0;
      for (std::string_view rest = content; !rest.empty();) scan(trimmed(take_line(rest)), rows);
    });
    hardware_.put(set_, known_columns, changed, used_rows_);
  }

 private:
  static constexpr size_t least_columns = 11;
  static constexpr size_t known_columns = 17;
  static constexpr size_t in_flight_column = 8;

  void scan(std::string_view line, Rows& rows) {
    if (line.empty()) return;
    std::string_view rest = line;
    const bool has_numbers = take_number(rest) && take_number(rest);  // major and minor
    const std::string_view name = take_word(rest);
    if (has_numbers && !filter_.passes(name)) return;
    std::array<std::string_view, known_columns> words;
    for (std::string_view& word : words) word = take_word(rest);
    // The columns of a shorter line, as old kernels gave for partitions, mean other things.
    if (!has_numbers || words[least_columns - 1].empty()) {
      return file_.reject(line, "a line of 14 or more fields");
    }
    const Values row = rows.next(name);
    bool used = false;
    for (size_t i = 0; i < words.size() && !words[i].empty(); ++i) {
      const auto value = file_.number_in(words[i]);
      // Some kernels let this count fall below 0, and print it as unsigned.
      if (i != in_flight_column || value <= uint64_t{INT32_MAX}) row.put(i, value);
      used |= i != in_flight_column && value > uint64_t{0};
    }
    if (used) ++used_rows_;
  }

  const Schema schema_ = schema();
  WarningLog warnings_;
  SourceFile file_;
  NameFilter filter_;
  HardwareColumn hardware_;
  size_t used_rows_ = 0;  ///< How many rows have ever counted anything.
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Diskstats)
