#include <sys/statvfs.h>

#include <tessera/sampler.hpp>

namespace {

enum Column : uint8_t { size, available };  // in the order of the row metrics

tessera::Schema schema() {
  return {.name = "diskfree",
          .row_name = "path",
          .row_metrics = {tessera::gauge("size", "bytes", "Size of the file system"),
                          tessera::gauge("available", "bytes", "Room left for users")}};
}

class Diskfree {
 public:
  static tessera::PluginInfo info() {
    return {.name = "diskfree",
            .summary = "Free space in file systems",
            .options = {{.name = "paths",
                         .type = tessera::OptionType::list,
                         .help = "A directory in each file system",
                         .fallback = "/"}},
            .schemas = {schema()},
            .flags = TESSERA_ISOLATE};  // statvfs() hangs when a file server does
  }

  explicit Diskfree(tessera::Context context) : set_(context) {
    for (const std::string& path : context.list("paths")) {
      if (!path.starts_with('/')) throw tessera::BadOption("'" + path + "' is not absolute");
      paths_.push_back(context.path(path));
    }
    set_.declare(schema(), context.list("paths"));
  }

  void sample() {
    for (size_t index = 0; index < paths_.size(); ++index) {
      struct statvfs space{};
      if (statvfs(paths_[index].c_str(), &space) != 0) continue;  // this row stays absent
      const tessera::Values row = set_.row(index);
      row.put(size, space.f_blocks * space.f_frsize);
      row.put(available, space.f_bavail * space.f_frsize);
    }
  }

 private:
  std::vector<std::string> paths_;
  tessera::Set set_;
};

}  // namespace

TESSERA_SAMPLER(Diskfree)
