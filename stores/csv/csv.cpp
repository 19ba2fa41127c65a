// The csv store. What makes each sample count once: no byte goes to a file that the checkpoint does
// not list, and the checkpoint moves on only after the files are synced.
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <deque>
#include <map>
#include <optional>
#include <variant>

#include <tessera/csv.hpp>
#include <tessera/store.hpp>

#include "stores/common/directories.hpp"
#include "stores/common/remembered.hpp"
#include "stores/csv/data_file.hpp"
#include "stores/csv/file_names.hpp"
#include "stores/csv/folder_health.hpp"
#include "stores/csv/ldms_folder.hpp"
#include "stores/csv/settings.hpp"

namespace tessera::stores {
namespace {

using std::chrono::microseconds;
using std::chrono::nanoseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr size_t flush_bytes = 256 << 10;      // of lines waiting, over all files
constexpr size_t most_kept_bytes = 32 << 20;   // of empty buffers kept for reuse
constexpr size_t most_kept_open = 32;          // files left open between two flushes
constexpr size_t most_active_files = 256;      // past this, idle ones are finished
constexpr size_t most_sample_cells = 4 << 20;  // with the set's own values counted on every line

constexpr std::string_view companion_mark = "of/";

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
  std::string header;    ///< What a new file begins with.
  LdmsHeading heading;   ///< Only in the ldms layout.
  std::string lines;     ///< Whole lines, waiting to be written.
  uint64_t samples = 0;  ///< How many those stand for.
  std::optional<DataFile> file;
  nanoseconds interval = seconds(1);  ///< Of the set that wrote last.
  steady_clock::time_point last_written = steady_clock::now();

  /// A node may send a minute's samples at once.
  bool is_idle(steady_clock::time_point now) const {
    return now - last_written > std::min<nanoseconds>(60 * interval, 2 * interval + seconds(60));
  }
};

struct Layout {
  explicit Layout(Schema its_schema) : schema(std::move(its_schema)) {}

  Schema schema;
  std::optional<std::variant<CsvLayout, LdmsColumns>> columns;
  size_t line_cells = count_cells(schema.metrics) + count_cells(schema.row_metrics);
  Series* series = nullptr;  ///< None for a schema that is passed over.
};

/// In the ldms layout a name comes again, when its file was taken away.
void list_file(Checkpoint& checkpoint, const FileState& file) {
  const auto listed = std::find_if(checkpoint.files.begin(), checkpoint.files.end(),
                                   [&](const FileState& other) { return other.name == file.name; });
  (listed != checkpoint.files.end() ? *listed : checkpoint.files.emplace_back()) = file;
}

class CsvStore {
 public:
  static PluginInfo info() {
    return {.name = "csv",
            .summary = "CSV files in a directory, one for each schema and set of columns",
            .options = CsvSettings::options()};
  }

  static void check(Context context) { check_directory(CsvSettings(context).folder.path); }

  explicit CsvStore(Context context)
      : context_(context),
        settings_(context),
        checkpoint_file_(settings_.folder, context.instance()) {
    if (settings_.ldms) ldms_folder_.emplace(context, directory_, *settings_.ldms);
    health_->keep_forecast_in(context.state_file());
    restore();
    if (saved_.cursor.empty() && health_->has_committed()) {
      report_loss(directory_ + " was removed or emptied, with the samples that were stored in it");
    }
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
    if (!settings_.selects(layout.schema.name)) return layout;
    if (settings_.ldms) {
      LdmsColumns columns(layout.schema, *settings_.ldms);
      LdmsHeading heading = columns.heading();
      layout.series = &series_[ldms_folder_->series_of(heading)];
      layout.series->header = settings_.ldms->altheader ? "" : heading.header;
      layout.series->heading = std::move(heading);
      layout.columns.emplace(std::move(columns));
      return layout;
    }
    CsvLayout columns(layout.schema);
    std::string header = columns.header();
    // With the store's name in the digest, two stores in one directory never meet in a file.
    const std::string hash =
        digest(context_.instance() + '\0' + layout.schema.name + '\0' + header);
    layout.series = &series_[safe_name(layout.schema.name) + "." + hash];
    layout.series->header = std::move(header);
    layout.columns.emplace(std::move(columns));
    return layout;
  }

  void write(Layout& layout, const tessera_sample& sample) {
    if (layout.series == nullptr) return;
    if (sample.row_count * layout.line_cells > most_sample_cells) {
      throw Rejected("a sample of schema '" + layout.schema.name + "' would take more than " +
                     std::to_string(most_sample_cells) + " values as CSV");
    }
    Series& series = *layout.series;
    size_t start = series.lines.size();
    std::visit([&](const auto& columns) { columns.append(series.lines, sample); }, *layout.columns);
    if ((series.file || start > 0) && overflows(series)) {
      const std::string overflow = series.lines.substr(start);
      series.lines.resize(start);
      flush();
      finish_file(series);
      series.lines += overflow;
      start = 0;
    }
    ++series.samples;
    if (sample.interval_ns > 0)
      series.interval =
          std::min<nanoseconds>(nanoseconds(sample.interval_ns), std::chrono::days(1));
    waiting_bytes_ += series.lines.size() - start;
    if (waiting_bytes_ >= flush_bytes) flush();
  }

  void commit(std::string_view cursor) {
    flush();
    finish_idle_files();
    Checkpoint next{std::string(cursor)};
    for (auto& [key, series] : series_) {
      if (!series.file) continue;
      series.file->sync();
      next.files.push_back(series.file->written());
    }
    if (std::exchange(made_files_, false)) sync_entries(directory_);
    save(std::move(next));
    for (auto& [key, series] : series_) {
      if (series.file) series.file->mark_committed();
    }
    has_uncommitted_ = false;
    health_->count_commit();
  }

  StoreHealth health() { return health_->measure(directory_); }

 private:
  /// Brings the files back to the checkpoint on disk, and takes up those that can be continued.
  void restore() {
    series_.clear();
    saved_ = checkpoint_file_.load();
    Checkpoint settled{saved_.cursor};
    bool had_announced = false;
    for (const FileState& state : saved_.files) {
      had_announced = had_announced || state.announced > 0;
      if (is_companion_in_use(state)) continue;
      DataFile file(settings_.folder, state);
      const DataFile::Restored result = file.restore();
      // One that was only just taken over may lack its header or companions, and is placed anew.
      if (result == DataFile::Restored::ready && state.samples > 0) {
        settled.files.push_back(file.committed());
        series_[state.series].file.emplace(std::move(file));
      } else if (result == DataFile::Restored::buried) {
        context_.warn(
            "another program wrote to " + directory_ + "/" + state.name +
            " after lines that were not committed: they stay, and their samples are stored again");
      }
    }
    sync_entries(directory_);
    // What comes to these files from now on is not this store's to cut.
    if (had_announced) save(std::move(settled));
  }

  /// A whole HEADER or KIND file stays if its data file, which is listed before it, has kept lines.
  bool is_companion_in_use(const FileState& state) const {
    const auto size_of = [&](const std::string& name) -> uint64_t {
      struct stat status{};
      return stat((directory_ + "/" + name).c_str(), &status) == 0 ? status.st_size : 0;
    };
    return state.series.starts_with(companion_mark) && size_of(state.name) >= state.announced &&
           size_of(state.series.substr(companion_mark.size())) > 0;
  }

  void save(Checkpoint checkpoint) {
    if (checkpoint == saved_) return;
    if (checkpoint_file_.was_replaced()) {
      report_loss(checkpoint_file_.path() +
                  " was removed or overwritten, as when a backup is restored: samples may be lost");
    }
    checkpoint_file_.save(checkpoint);
    saved_ = std::move(checkpoint);
  }

  /// The checkpoint lists the file until the next commit.
  static void finish_file(Series& series) {
    if (series.file) series.file->sync();
    series.file.reset();
  }

  /// Columns that come and go would make the checkpoint grow, and each commit with it.
  void finish_idle_files() {
    if (saved_.files.size() <= most_active_files) return;
    const steady_clock::time_point time = steady_clock::now();
    for (auto& [key, series] : series_) {
      if (series.is_idle(time)) finish_file(series);
    }
  }

  void report_loss(const std::string& message) {
    context_.warn(message);
    health_->report_loss(message);
  }

  /// Whether the last sample in the lines, which is not counted yet, belongs in a new file.
  bool overflows(const Series& series) const {
    const uint64_t size = series.file ? series.file->written().size : series.header.size();
    const uint64_t samples = series.file ? series.file->written().samples : 0;
    if (size + series.lines.size() <= settings_.rolling.size &&
        samples + series.samples < settings_.rolling.samples) {
      return false;
    }
    // LDMS's names tell the second in which a file was begun, so there is one a second at most.
    return !settings_.ldms || (series.file && series.file->written().started != now() / seconds(1));
  }

  /// Ends the files that are due or were disturbed, finds one for all lines that have none, and
  /// saves in the checkpoint what is about to be written.
  void choose_files() {
    const microseconds time = now();
    Checkpoint widened = saved_;
    std::vector<std::pair<DataFile, std::string>> companions;
    for (auto& [key, series] : series_) {
      const std::string contested = review_file(series, std::chrono::floor<seconds>(time));
      if (series.lines.empty()) continue;
      if (!series.file) {
        Placement placement =
            ldms_folder_
                ? ldms_folder_->place(series.heading, time / seconds(1), contested)
                : Placement{{.name = unused_name(key, time), .started = time / seconds(1)}};
        placement.data.series = key;
        begin_file(series, placement.data);
        for (auto& [file, content] : placement.companions) {
          file.series = std::string(companion_mark) + placement.data.name;
          companions.emplace_back(DataFile(settings_.folder, file), content);
        }
      }
      series.file->announce(series.lines);
      list_file(widened, series.file->committed());
    }
    for (auto& [file, content] : companions) {
      file.announce(content);
      list_file(widened, file.committed());
    }
    save(std::move(widened));
    for (auto& [file, content] : companions) {
      file.append(content, 0);
      file.sync();
    }
  }

  /// Ends the file if it is due or was disturbed. Returns its name if another program writes it.
  std::string review_file(Series& series, seconds time) {
    if (!series.file) return "";
    const FileState& state = series.file->written();
    const bool disturbed = !series.lines.empty() && !series.file->is_untouched();
    std::string contested = disturbed && series.file->has_grown() ? state.name : "";
    // Where nothing rolls, taking a file away is the only way to end it.
    if (disturbed && contested.empty() && settings_.rolling.ever()) {
      report_loss(directory_ + "/" + state.name + " was removed, cut or replaced while it was " +
                  "written, with " + std::to_string(state.samples) + " samples in it");
    }
    if (disturbed || settings_.rolling.is_due(seconds(state.started), time)) finish_file(series);
    return contested;
  }

  void begin_file(Series& series, const FileState& state) {
    // After a change of options, the file may have been restored under its former series.
    for (auto& [key, other] : series_) {
      if (other.file && other.file->written().name == state.name) finish_file(other);
    }
    series.file.emplace(settings_.folder, state);
    if (state.size == 0) series.lines.insert(0, series.header);
    made_files_ = true;
  }

  /// A name can be taken after the clock has stepped back.
  std::string unused_name(const std::string& stem, microseconds time) {
    // Stamps rise, but do not stay with a clock that was ahead.
    if (last_stamp_ > time + seconds(1)) last_stamp_ = {};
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
    const steady_clock::time_point time = steady_clock::now();
    for (auto& [key, series] : series_) {
      if (!series.lines.empty()) {
        series.file->append(series.lines, std::exchange(series.samples, 0));
        series.last_written = time;
        health_->count_written(series.lines.size());
      }
      if (series.file && series.file->is_open() && ++open_files > most_kept_open) {
        series.file->sync();
      }
      series.lines.clear();
      const size_t room = series.lines.capacity();
      if (room > 2 * flush_bytes || kept_bytes + room > most_kept_bytes)
        series.lines.shrink_to_fit();
      kept_bytes += series.lines.capacity();
    }
    waiting_bytes_ = 0;
  }

  const Context context_;
  const CsvSettings settings_;
  const std::string directory_ = settings_.folder.path;
  Remembered<FolderHealth> health_{context_.instance() + '\0' + directory_};
  std::optional<LdmsFolder> ldms_folder_;
  CheckpointFile checkpoint_file_;
  Checkpoint saved_;
  std::map<std::string, Series> series_;  ///< In the tessera layout, file names begin with the key.
  std::deque<Layout> layouts_;
  size_t waiting_bytes_ = 0;
  microseconds last_stamp_{};
  bool made_files_ = false;
  bool has_uncommitted_ = false;
};

}  // namespace
}  // namespace tessera::stores

TESSERA_STORE(tessera::stores::CsvStore)
