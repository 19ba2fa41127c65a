#include <tessera/sampler.hpp>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers {
namespace {

Schema controller_schema() {
  return {"edac",
          {},
          "controller",
          {counter("ce_count", "events", "Corrected errors"),
           counter("ue_count", "events", "Uncorrected errors"),
           counter("ce_noinfo_count", "events", "Corrected errors that name no module"),
           counter("ue_noinfo_count", "events", "Uncorrected errors that name no module"),
           text("name", 64, "The driver's name for the controller")}};
}

Schema dimm_schema() {
  return {"edac_dimms",
          {},
          "dimm",
          {counter("ce_count", "events", "Corrected errors"),
           counter("ue_count", "events", "Uncorrected errors"),
           text("label", 64, "The module's place on the board")}};
}

/// A set in which each value is read from its own file.
class FileTable {
 public:
  FileTable(Context context, std::string part, Schema schema)
      : set_(context, std::move(part)), schema_(std::move(schema)) {}

  void clear() {
    labels_.clear();
    rows_.clear();
  }

  /// `files` are in the order of the metrics. There may be fewer files than metrics.
  void add_row(WarningLog& warnings, std::string label, const std::string& directory,
               std::initializer_list<const char*> files) {
    labels_.push_back(std::move(label));
    auto& row = rows_.emplace_back();
    for (const char* file : files) row.emplace_back(warnings, directory + "/" + file);
  }

  void declare() { empty() ? set_.retire() : set_.declare(schema_, labels_); }
  bool empty() const { return rows_.empty(); }

  void read() {
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (size_t metric = 0; metric < rows_[row].size(); ++metric) {
        SourceFile& file = rows_[row][metric];
        if (schema_.row_metrics[metric].type == Type::text) {
          set_.row(row).put(metric, file.text());
        } else {
          set_.row(row).put(metric, file.number());
        }
      }
    }
  }

 private:
  Set set_;
  Schema schema_;
  std::vector<std::string> labels_;
  std::vector<std::vector<SourceFile>> rows_;
};

class Edac {
 public:
  static PluginInfo info() {
    return {.name = "edac",
            .summary = "Corrected and uncorrected memory errors, by controller and by module",
            .schemas = {controller_schema(), dimm_schema()}};
  }

  explicit Edac(Context context)
      : directory_(context.path("/sys/devices/system/edac/mc")),
        warnings_(context),
        controllers_(context, "", controller_schema()),
        dimms_(context, "dimms", dimm_schema()) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    controllers_.read();
    dimms_.read();
  }

 private:
  void discover() {
    controllers_.clear();
    dimms_.clear();
    for (const std::string& name : watch_.list(directory_)) {
      if (!is_numbered(name, "mc")) continue;
      controllers_.add_row(
          warnings_, name, directory_ + "/" + name,
          {"ce_count", "ue_count", "ce_noinfo_count", "ue_noinfo_count", "mc_name"});
      add_modules(name);
    }
    if (controllers_.empty()) {
      throw Unavailable("no memory controller in " + directory_ + "; is an EDAC driver loaded?");
    }
    controllers_.declare();
    dimms_.declare();
  }

  /// Chip-select rows count the same errors as modules do, so they serve only where an older
  /// kernel has no counts per module.
  void add_modules(const std::string& controller) {
    const std::string home = directory_ + "/" + controller + "/";
    const std::vector<std::string> parts = watch_.list(home);
    const auto is_module = [](const std::string& part) {
      return is_numbered(part, "dimm") || is_numbered(part, "rank");
    };
    const bool per_module = std::any_of(parts.begin(), parts.end(), [&](const std::string& part) {
      return is_module(part) && stamp_of(home + part + "/dimm_ce_count").error == 0;
    });
    for (const std::string& part : parts) {
      const std::string label = controller + "/" + part;
      if (per_module && is_module(part)) {
        dimms_.add_row(warnings_, label, home + part,
                       {"dimm_ce_count", "dimm_ue_count", "dimm_label"});
      } else if (!per_module && is_numbered(part, "csrow")) {
        dimms_.add_row(warnings_, label, home + part, {"ce_count", "ue_count"});
      }
    }
  }

  std::string directory_;
  WarningLog warnings_;
  DirectoryWatch watch_;
  FileTable controllers_;
  FileTable dimms_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Edac)
