// The csv store. What makes each sample count once: no byte goes to a file that the checkpoint does
// not list, and the checkpoint moves on only after the files are synced.
#include <algorithm>
#include <ctime>
#include <deque>
#include <map>
#include <optional>

#include <tessera/csv.hpp>
#include <tessera/store.hpp>

#include "stores/common/directories.hpp"
#include "stores/csv/data_file.hpp"
#include "stores/csv/file_names.hpp"

namespace tessera::stores {
namespace {

using std::chrono::microseconds;
using std::chrono::seconds;

constexpr size_t flush_bytes = 4 << 20;        // of lines waiting, over all files
constexpr size_t most_kept_bytes = 32 << 20;   // of empty buffers kept for reuse
constexpr size_t most_kept_open = 32;          // files left open between two flushes
constexpr size_t most_sample_cells = 4 << 20;  // with the set's own values counted on every line

microseconds now() {
  return std::chrono::floor<microseconds>(std::chrono::system_clock::now().time_since_epoch());
}

/// Such as 20261225T114315_081250Z, which sorts by time.
std::string stamp_of(microseconds time) {
  const time_t whole = time / seconds(1);
  tm parts{};
  char date[32];
  strftime(date, sizeof date, "%Y%m%dT%H%M%S_", gmtime_r(&whole, &parts));
  return date + std::to_string((time % seconds(1) + seconds(1)).count()).substr(1) + "Z";
}

/// The files of one schema and header, one after another.
struct Series {
  std::string header;
  std::string lines;  ///< Whole lines, waiting to be written.
  std::optional<DataFile> file;
};

struct Layout {
  explicit Layout(Schema its_schema) : schema(std::move(its_schema)) {}

  Schema schema;
  CsvLayout columns{schema};
  size_t line_cells = count_cells(schema.metrics) + count_cells(schema.row_metrics);
  Series* series = nullptr;
};

class CsvStore {
 public:
  static PluginInfo info() {
    return {.name = "csv",
            .summary = "CSV files in a directory, one for each schema and set of columns",
            .options = {{.name = "path",
                         .type = OptionType::path,
                         .help = "the directory for the files",
                         .required = true},
                        {.name = "roll_interval",
                         .type = OptionType::duration,
                         .help = "begin new files at each multiple of this, in UTC",
                         .fallback = "1d",
                         .minimum = 1'000'000'000,
                         .maximum = INT64_MAX},
                        {.name = "roll_size",
                         .type = OptionType::size,
                         .help = "begin a new file rather than pass this size",
                         .fallback = "1GiB",
                         .minimum = 64 << 10,
                         .maximum = INT64_MAX}}};
  }

  explicit CsvStore(Context context)
      : directory_(context.text("path")),
        name_(context.instance()),
        roll_interval_(context.duration("roll_interval")),
        roll_size_(context.number("roll_size")),
        checkpoint_file_(directory_, name_) {
    restore();
  }

  /// Readers should not see uncommitted or torn lines for as long as the store is closed.
  ~CsvStore() {
    try {
      if (has_uncommitted_) restore();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next open reports it
    }
  }

  const std::string& cursor() const { return saved_.cursor; }

  Layout& prepare(Schema schema) {
    Layout& layout = layouts_.emplace_back(std::move(schema));
    std::string header = layout.columns.header();
    // With the store's name in the digest, two stores in one directory never meet in a file.
    const std::string hash = digest(name_ + '\0' + layout.schema.name + '\0' + header);
    layout.series = &series_[safe_name(layout.schema.name) + "." + hash];
    layout.series->header = std::move(header);
    return layout;
  }

  void write(Layout& layout, const tessera_sample& sample) {
    if (sample.row_count * layout.line_cells > most_sample_cells) {
      throw Rejected("a sample of schema '" + layout.schema.name + "' would take more than " +
                     std::to_string(most_sample_cells) + " values as CSV");
    }
    Series& series = *layout.series;
    size_t start = series.lines.size();
    layout.columns.append(series.lines, sample);
    const uint64_t on_disk = series.file ? series.file->written().size : series.header.size();
    if (on_disk + series.lines.size() > roll_size_ && (series.file || start > 0)) {
      const std::string overflow = series.lines.substr(start);
      series.lines.resize(start);
      flush();
      finish_file(series);
      series.lines += overflow;
      start = 0;
    }
    waiting_bytes_ += series.lines.size() - start;
    if (waiting_bytes_ >= flush_bytes) flush();
  }

  void commit(std::string_view cursor) {
    flush();
    Checkpoint next{std::string(cursor)};
    for (auto& [stem, series] : series_) {
      if (!series.file) continue;
      series.file->sync();
      next.files.push_back(series.file->written());
    }
    if (std::exchange(made_files_, false)) sync_entries(directory_);
    save(std::move(next));
    for (auto& [stem, series] : series_) {
      if (series.file) series.file->mark_committed();
    }
    has_uncommitted_ = false;
  }

 private:
  /// Brings the files back to the checkpoint on disk, and takes up those that can be continued.
  void restore() {
    series_.clear();
    saved_ = checkpoint_file_.load();
    for (const FileState& state : saved_.files) {
      DataFile file(directory_, state);
      if (!file.restore()) continue;
      const size_t stem_end = state.name.find('.', state.name.find('.') + 1);
      series_[state.name.substr(0, stem_end)].file.emplace(std::move(file));
    }
    sync_entries(directory_);
  }

  void save(Checkpoint checkpoint) {
    if (checkpoint == saved_) return;
    checkpoint_file_.save(checkpoint);
    saved_ = std::move(checkpoint);
  }

  /// The checkpoint lists the file until the next commit.
  static void finish_file(Series& series) {
    if (series.file) series.file->sync();
    series.file.reset();
  }

  /// Ends the files that are due or were disturbed, and names one for all lines that have none.
  void choose_files() {
    const microseconds time = now();
    Checkpoint widened = saved_;
    for (auto& [stem, series] : series_) {
      if (series.file) {
        const seconds started(series.file->written().started);
        const bool due =
            started / roll_interval_ != std::chrono::floor<seconds>(time) / roll_interval_;
        if (due || (!series.lines.empty() && !series.file->is_untouched())) finish_file(series);
      }
      if (series.file || series.lines.empty()) continue;
      widened.files.push_back({unused_name(stem, time), time / seconds(1)});
      series.file.emplace(directory_, widened.files.back());
      series.lines.insert(0, series.header);
      made_files_ = true;
    }
    save(std::move(widened));
  }

  /// A name can be taken after the clock has stepped back.
  std::string unused_name(const std::string& stem, microseconds time) {
    for (last_stamp_ = std::max(time, last_stamp_ + microseconds(1));; ++last_stamp_) {
      std::string name = stem + "." + stamp_of(last_stamp_) + ".csv";
      if (access((directory_ + "/" + name).c_str(), F_OK) != 0) return name;
    }
  }

  void flush() {
    has_uncommitted_ = true;
    choose_files();
    size_t open_files = 0;
    size_t kept_bytes = 0;
    for (auto& [stem, series] : series_) {
      if (!series.lines.empty()) series.file->append(series.lines);
      if (series.file && series.file->is_open() && ++open_files > most_kept_open) {
        series.file->sync();
      }
      series.lines.clear();
      if (kept_bytes + series.lines.capacity() > most_kept_bytes) series.lines.shrink_to_fit();
      kept_bytes += series.lines.capacity();
    }
    waiting_bytes_ = 0;
  }

  const std::string directory_;
  const std::string name_;
  const std::chrono::nanoseconds roll_interval_;
  const uint64_t roll_size_;
  CheckpointFile checkpoint_file_;
  Checkpoint saved_;
  std::map<std::string, Series> series_;  ///< By SCHEMA.HASH, with which its files' names begin.
  std::deque<Layout> layouts_;
  size_t waiting_bytes_ = 0;
  microseconds last_stamp_{};
  bool made_files_ = false;
  bool has_uncommitted_ = false;
};

}  // namespace
}  // namespace tessera::stores

TESSERA_STORE(tessera::stores::CsvStore)
