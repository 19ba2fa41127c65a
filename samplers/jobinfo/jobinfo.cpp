#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>

#include <tessera/sampler.hpp>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {
namespace {

constexpr uint32_t longest_text = 255;  // also the host's limit on a job id
constexpr size_t too_large = 64 << 10;

/// The file's keys, in the order of their metrics. The last key gives the metric `running`.
enum Key : uint8_t { id, name, user, uid, app_id, start_time, end_time, exit_status, status };
constexpr std::array<std::string_view, status + 1> key_names = {
    "JOB_ID",    "JOB_NAME", "JOB_USER", "JOB_USER_ID", "JOB_APP_ID",
    "JOB_START", "JOB_END",  "JOB_EXIT", "JOB_STATUS"};

/// JOB_STATUS, as LDMS's jobinfo.h numbers it.
enum Status : uint8_t { unset = 0, started = 1, exited = 2 };

Schema schema() {
  return {"jobinfo",
          {text("id", longest_text, "Id of the current or last job", Kind::gauge),
           text("name", longest_text, "Its name", Kind::gauge),
           text("user", longest_text, "Its owner's name", Kind::gauge),
           gauge("uid", code_unit, "Its owner's user id"),
           gauge("app_id", code_unit, "Its step or application", Type::s64),
           gauge("start_time", "seconds", "When it started, since 1970"),
           gauge("end_time", "seconds", "When it ended or will end, since 1970"),
           gauge("exit_status", code_unit, "Its exit status, once it has ended", Type::s64),
           gauge("running", "", "1 while it runs, and otherwise 0")}};
}

bool is_quote(char letter) {
  return letter == '"' || letter == '\'';
}

/// The values in a file of KEY=value lines. It points into the text, and allocates only to throw.
class Record {
 public:
  Record(std::string_view content, const std::string& path) : path_(path) {
    if (content.find('\0') != std::string_view::npos) {
      throw std::runtime_error(path + " holds NUL bytes; write it in ASCII or UTF-8");
    }
    content = without_byte_order_mark(content);
    const char line_end = content.find('\n') == std::string_view::npos ? '\r' : '\n';
    bool has_lines = false;
    for (int number = 1; !content.empty(); ++number) {
      const std::string_view line = trimmed(take_until(content, line_end));
      if (line.empty() || line.starts_with('#')) continue;
      add(line, number);
      has_lines = true;
    }
    if (has_lines && fields_[id].line == 0) throw std::runtime_error(path + " has no JOB_ID");
  }

  /// Returns nothing for a key that is missing or empty.
  std::optional<std::string_view> text(Key key) const {
    return fields_[key].value.empty() ? std::nullopt : std::optional(fields_[key].value);
  }

  std::optional<int64_t> number(Key key) const {
    if (!text(key)) return std::nullopt;
    const auto parsed = to_number<int64_t>(*text(key));
    if (!parsed) refuse(key, "is not a whole number");
    return parsed;
  }

  /// LDMS writes 0 for a time that it does not know.
  std::optional<int64_t> time(Key key) const {
    const auto seconds = number(key);
    // Milliseconds since 1970 would put a start in the far future, and silently name no job.
    constexpr int64_t year_5000 = 95'617'584'000;
    if (seconds && (*seconds < 0 || *seconds > year_5000)) refuse(key, "is not seconds since 1970");
    return seconds == 0 ? std::nullopt : seconds;
  }

  [[noreturn]] void refuse(Key key, const std::string& cause) const {
    refuse_line(fields_[key].line, std::string(key_names[key]) + " '" +
                                       std::string(fields_[key].value.substr(0, 64)) + "' " +
                                       cause);
  }

 private:
  struct Field {
    std::string_view value;
    int line = 0;
  };

  void add(std::string_view line, int number) {
    if (line.find('=') == std::string_view::npos) refuse_line(number, "expected KEY=value");
    std::string_view key = trimmed(take_until(line, '='));
    if (key.starts_with("export ")) key = trimmed(key.substr(key.find(' ')));
    const auto known = std::find_if(key_names.begin(), key_names.end(), [&](auto candidate) {
      return std::equal(key.begin(), key.end(), candidate.begin(), candidate.end(),
                        [](unsigned char typed, char upper) { return toupper(typed) == upper; });
    });
    if (known == key_names.end()) return;

    std::string_view value = trimmed(line);
    if (!value.empty() && is_quote(value.front())) {
      if (value.size() < 2 || value.back() != value.front()) {
        refuse_line(number, "the value does not end with its opening quote");
      }
      value = value.substr(1, value.size() - 2);
    }
    // A user chooses the job's name, and a line break in it could inject further keys.
    Field& field = fields_[known - key_names.begin()];
    if (field.line != 0 && field.value != value) {
      refuse_line(number, std::string(*known) + " differs from line " + std::to_string(field.line) +
                              "; write the whole file anew for each change");
    }
    field = {value, number};
  }

  [[noreturn]] void refuse_line(int number, const std::string& cause) const {
    throw std::runtime_error(path_ + ":" + std::to_string(number) + ": " + cause);
  }

  const std::string& path_;
  std::array<Field, key_names.size()> fields_;
};

class Jobinfo {
 public:
  static PluginInfo info() {
    return {.name = "jobinfo",
            .summary = "The node's job, from a file that the scheduler's hooks write",
            .options = {{"path", OptionType::path, "The file, in LDMS's jobinfo format",
                         "/var/run/ldms_jobinfo.data"}},
            .schemas = {schema()},
            .flags = TESSERA_NAMES_JOB};
  }

  explicit Jobinfo(Context context)
      : context_(context),
        file_(context.text("path"), too_large, {.named_by_site = true}),
        set_(context) {
    set_.declare(schema());
    job_id_.reserve(longest_text);
  }

  void sample() {
    const Record record(read(), file_.path());
    const bool runs = record.text(id).value_or("0") != "0" && describe(record);
    constexpr Key running = status;  // the metric in that key's place
    set_.put(running, runs ? 1 : 0);
    context_.name_job(runs ? job_id_.c_str() : nullptr);
  }

 private:
  std::string_view read() {
    const auto content = file_.poll();
    if (content || file_.error() == ENOENT) return content.value_or("");
    if (file_.error() == EFBIG) throw std::runtime_error(file_.path() + " is not under 64 KiB");
    return file_.read();  // throws the fitting error
  }

  /// Publishes the job, and returns whether it runs now.
  bool describe(const Record& record) {
    const std::string_view job_id = *record.text(id);
    if (job_id.size() > longest_text) record.refuse(id, "is longer than 255 bytes");
    const auto is_odd = [](unsigned char letter) { return letter <= ' ' || letter >= 127; };
    if (std::any_of(job_id.begin(), job_id.end(), is_odd)) {
      record.refuse(id, "is not one word of ASCII");
    }
    job_id_ = job_id;

    const int64_t state = record.number(status).value_or(unset);
    if (state != unset && state != started && state != exited) {
      record.refuse(status, "is neither 1 (started) nor 2 (exited)");
    }
    const auto start = record.time(start_time);
    const auto end = record.time(end_time);
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);  // time() lags, and could precede a start just written
    const bool ended = state == exited || (end && now.tv_sec > *end);

    for (const Key key : {id, name, user}) set_.put(key, record.text(key));
    for (const Key key : {uid, app_id}) set_.put(key, record.number(key));
    set_.put(start_time, start);
    set_.put(end_time, end);
    if (ended) set_.put(exit_status, record.number(exit_status));
    return !ended && now.tv_sec >= start.value_or(0);
  }

  Context context_;
  KernelFile file_;
  Set set_;
  std::string job_id_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Jobinfo)
