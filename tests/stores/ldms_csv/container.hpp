// A folder for the csv store in its ldms layout.
#pragma once

#include "core/base/files.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

struct Container {
  StoreRig open(Words options = {}, const std::string& name = "") const {
    options.insert(options.end(), {"layout=ldms", "path=" + scratch.path()});
    return {"csv", options, name};
  }
  /// One whole run of a store.
  void store(const std::vector<SampleSpec>& samples, const Words& options = {},
             const std::string& name = "") const {
    StoreRig rig = open(options, name);
    for (const SampleSpec& sample : samples) rig.write(sample);
    rig->commit(std::to_string(samples.back().seq));
  }

  /// Without the store's own hidden files.
  Words names() const {
    Words all = list_directory(scratch / "csv");
    std::erase_if(all, [](const std::string& name) { return name.starts_with('.'); });
    return all;
  }
  std::string path(const std::string& name) const { return scratch / ("csv/" + name); }
  std::string read(const std::string& name) const { return slurp(path(name)); }
  void put(const std::string& name, const std::string& content) const {
    scratch.write("csv/" + name, content);
  }

  Scratch scratch;
};

}  // namespace tessera::test
