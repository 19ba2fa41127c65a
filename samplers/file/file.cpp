#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <cmath>
#include <variant>

#include <tessera/sampler.hpp>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/source_file.hpp"
#include "samplers/common/trusted_open.hpp"

namespace tessera::samplers {
namespace {

constexpr size_t most_files = 4096;
constexpr size_t most_name_bytes = 255;
constexpr size_t most_unit_bytes = 32;

bool is_pattern(std::string_view path) {
  return path.find_first_of("*?[") != std::string_view::npos;
}

bool begins_as_number(std::string_view word) {
  return word.substr(0, 1).find_first_of("0123456789+-.,") == 0;
}

/// An item of the option `files`: "PATH [KEY=VALUE...]".
struct FileSpec {
  explicit FileSpec(const std::string& typed) {
    const auto refuse = [&](const std::string& cause) {
      return BadOption("files: '" + typed + "': " + cause);
    };
    // The words are taken from the end, since the path may hold blanks.
    std::string_view rest = trimmed(typed);
    std::set<std::string_view> keys;
    for (size_t blank = 0; (blank = rest.find_last_of(" \t")) != std::string_view::npos;) {
      std::string_view value = rest.substr(blank + 1);
      if (value.find('=') == std::string_view::npos) break;
      const std::string_view key = take_until(value, '=');
      if (!keys.insert(key).second) throw refuse(std::string(key) + " is repeated");
      if (const char* cause = set(key, value)) throw refuse(cause);
      rest = trimmed(rest.substr(0, blank));
    }
    path = rest;
    if (!path.starts_with('/') || path.ends_with('/')) throw refuse("give a file's absolute path");
    if (path.find('=', path.find_first_of(" \t")) != std::string::npos) {
      throw refuse("only KEY=VALUE words, without blanks, may follow the path");
    }
  }

  /// Gives the cause if it cannot.
  const char* set(std::string_view key, std::string_view value) {
    if (key == "name") {
      name = value;
      return value.empty() || value.size() > most_name_bytes ? "name takes 1 to 255 bytes"
                                                             : nullptr;
    }
    if (key == "unit") {
      unit = value;
      return value.size() > most_unit_bytes ? "unit takes at most 32 bytes" : nullptr;
    }
    if (key == "field") {
      field = to_number(value).value_or(0);
      return field == 0 ? "field is a number from 1 on" : nullptr;
    }
    if (key == "kind") {
      const bool known = choose(kind, value, {Kind::gauge, Kind::counter, Kind::constant});
      return known ? nullptr : "kind is gauge, counter or constant";
    }
    if (key == "type") {
      const bool known = choose(type, value, {Type::s64, Type::u64, Type::f64});
      return known ? nullptr : "type is s64, u64 or f64";
    }
    return "the keys are name, unit, kind, type and field";
  }

  template <class Enum>
  static bool choose(Enum& chosen, std::string_view word, std::initializer_list<Enum> choices) {
    for (const Enum choice : choices) chosen = word == name_of(choice) ? choice : chosen;
    return word == name_of(chosen);
  }

  /// The metric's name for a file, where `stem` is what tells that file from the item's others.
  std::string name_for(const std::string& stem) const {
    const size_t star = name.find('*');
    return star == std::string::npos ? name : std::string(name).replace(star, 1, stem);
  }

  std::string path;
  std::string name = "*";
  std::optional<std::string> unit;  ///< If unset, the unit is the word after the number.
  Kind kind = Kind::gauge;
  Type type = Type::s64;
  size_t field = 0;  ///< From 1, or 0 for a file of one value.
};

class File {
 public:
  static PluginInfo info() {
    return {.name = "file",
            .summary = "Numbers from files that the site names",
            .options = {{.name = "files",
                         .type = OptionType::list,
                         .help = "Paths or patterns, each perhaps followed by name=, unit=, "
                                 "kind=, type= and field=",
                         .required = true}},
            .schemas = {{"file", {gauge("NAME", "", "A metric for each file", Type::s64)}}}};
  }

  explicit File(Context context) : context_(context), warnings_(context), set_(context) {
    std::set<std::string> names;
    for (const std::string& typed : context.list("files")) {
      const FileSpec& spec = specs_.emplace_back(typed);
      if (is_pattern(spec.path)) continue;
      const std::string name = spec.name_for(spec.path.substr(spec.path.rfind('/') + 1));
      if (!names.insert(name).second) {
        throw BadOption("files: two items give the metric '" + name + "'; rename one with name=");
      }
    }
    if (specs_.empty()) throw BadOption("files: the list is empty");
  }

  void sample() {
    watch_.refresh([&] { discover(); });
    for (size_t i = 0; i < sources_.size(); ++i) read(sources_[i], schema_.metrics[i]);
    if (changed_) set_.declare(schema_);
    changed_ = false;
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (sources_[i].value)
        std::visit([&](auto value) { set_.put(i, value); }, *sources_[i].value);
    }
  }

 private:
  struct Match {
    std::string path;
    std::string stem;
  };
  struct Source {
    SourceFile file;
    const FileSpec* spec;
    std::optional<std::variant<int64_t, uint64_t, double>> value;  ///< This round's.
  };

  /// The stem is the file's name, or for a pattern the parts from its first wildcard on.
  std::vector<Match> expand(const std::string& pattern) {
    const size_t fixed = pattern.rfind('/', pattern.find_first_of("*?["));
    if (!is_pattern(pattern)) return {{context_.path(pattern), pattern.substr(fixed + 1)}};
    std::vector<Match> matches = {{context_.path(pattern.substr(0, fixed))}};
    for (std::string_view rest = std::string_view(pattern).substr(fixed + 1); !rest.empty();) {
      const std::string part(take_until(rest, '/'));
      if (part.empty()) continue;
      for (const Match& parent : std::exchange(matches, {})) {
        for (const std::string& name : watch_.list(parent.path + "/")) {
          if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
          matches.push_back(
              {parent.path + "/" + name, parent.stem.empty() ? name : parent.stem + "_" + name});
          require_room(matches.size());
        }
      }
    }
    return matches;
  }

  static void require_room(size_t files) {
    if (files <= most_files) return;
    throw BadOption("files: more than the limit of " + std::to_string(most_files) + " match");
  }

  void discover() {
    sources_.clear();
    schema_.metrics.clear();
    changed_ = true;
    std::set<std::pair<std::string, size_t>> taken;
    std::vector<std::string> remarks;
    for (const FileSpec& spec : specs_) {
      bool found = false;
      for (const Match& match : expand(spec.path)) {
        // Opening a device can have side effects.
        if (const FileStamp stamp = stamp_of(match.path);
            stamp.error == 0 && !S_ISREG(stamp.mode)) {
          continue;
        }
        found = true;
        // Even the name of a file that a user's link leads to may be private.
        if (is_pattern(spec.path) && !open_trusted(match.path, O_PATH | O_CLOEXEC) &&
            errno == untrusted_link) {
          remarks.push_back(match.path + " is left out: " + error_text(untrusted_link));
          continue;
        }
        if (taken.emplace(match.path, std::max<size_t>(spec.field, 1)).second) add(spec, match);
      }
      if (!found) remarks.push_back("no plain file matches " + context_.path(spec.path));
    }
    require_one_readable(remarks);
    for (const std::string& remark : remarks) warnings_.once(remark);
  }

  void add(const FileSpec& spec, const Match& match) {
    const std::string name = spec.name_for(match.stem);
    const auto same = [&](const Metric& metric) { return metric.name == name; };
    if (name.size() > most_name_bytes ||
        std::any_of(schema_.metrics.begin(), schema_.metrics.end(), same)) {
      return warnings_.once(match.path + " is left out: the name '" + name +
                            "' is taken or too long; give another with name=");
    }
    schema_.metrics.push_back({name, spec.type, spec.kind, spec.unit.value_or("")});
    sources_.push_back({SourceFile::named_by_site(warnings_, match.path), &spec});
    require_room(sources_.size());
  }

  void require_one_readable(const std::vector<std::string>& remarks) const {
    if (sources_.empty()) throw Unavailable(remarks.empty() ? "no file is left" : remarks.front());
    int error = 0;
    for (const Source& source : sources_) {
      KernelFile trial(source.file.path(), 128, {.named_by_site = true});
      if (trial.try_read() || !is_permanent(trial.error())) return;
      error = trial.error();
    }
    throw Unavailable("cannot read " + sources_.back().file.path() + ": " + error_text(error));
  }

  void read(Source& source, Metric& metric) {
    source.value.reset();
    auto content = source.file.text();
    if (!content) return;
    content = trimmed(without_byte_order_mark(*content));

    std::string_view rest = *content;
    std::string_view word = take_word(rest);
    for (size_t i = 1; i < source.spec->field && !word.empty(); ++i) word = take_word(rest);
    std::string_view line = take_line(rest);
    std::string_view unit = take_word(line);
    const bool number_follows = begins_as_number(unit);
    // Content such as "1 234", or a growing log, must not be read as its first word.
    if (source.spec->field == 0 && (number_follows || !rest.empty())) {
      return source.file.reject(*content, "one value; choose one with field=");
    }
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    parse(source, word);
    if (!source.value) {
      return source.file.reject(word.empty() ? *content : word, wanted(metric.type));
    }
    // In "load 5 temp 7", the word after a value is the next one's name.
    const bool is_name = !begins_as_number(*content) && begins_as_number(take_word(line));
    if (number_follows || is_name || unit.size() > most_unit_bytes || unit.find('\0') < unit.size())
      unit = "";
    if (source.spec->unit || unit == metric.unit) return;
    metric.unit = unit;
    changed_ = true;
  }

  static void parse(Source& source, std::string_view word) {
    const auto keep = [&](auto number) {
      if (number && std::isfinite(static_cast<double>(*number))) source.value = *number;
    };
    if (source.spec->type == Type::s64) keep(to_number<int64_t>(word));
    if (source.spec->type == Type::u64) keep(to_number<uint64_t>(word));
    if (source.spec->type == Type::f64) keep(to_number<double>(word));
  }

  static const char* wanted(Type type) {
    if (type == Type::f64) return "a number such as 21.5";
    return type == Type::s64 ? "a whole number (type=s64; f64 takes fractions)"
                             : "a whole number from 0 on (type=u64)";
  }

  Context context_;
  WarningLog warnings_;
  std::vector<FileSpec> specs_;
  DirectoryWatch watch_{Hold::if_harmless};
  std::vector<Source> sources_;  ///< One per metric.
  Schema schema_{"file"};
  bool changed_ = true;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::File)
