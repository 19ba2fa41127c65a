#include <cstring>

#include <tessera/sampler.hpp>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"
#include "samplers/gpcd/part.hpp"
#include "samplers/gpcd/site_files.hpp"

namespace tessera::samplers::gpcd {
namespace {

constexpr const char* node_name_file = "/proc/cray_xt/cname";

/// Each register is a row, since a chip has more registers than an SQL table has columns.
Schema registers_schema() {
  return {"gpcd_registers",
          {},
          "register",
          {gauge("value", code_unit, "The register, raw"), constant("address", "", "Its address")}};
}

class SiteRegisters : public Part {
 public:
  SiteRegisters(Context context, std::vector<SiteRegister> registers)
      : Part(context, "registers"), registers_(std::move(registers)) {
    std::vector<std::string> labels;
    for (const SiteRegister& entry : registers_) {
      batch_.add(entry.address);
      labels.push_back(entry.name);
    }
    set_.declare(registers_schema(), std::move(labels));
  }

  void publish() override {
    for (size_t i = 0; i < registers_.size(); ++i) {
      set_.row(i).put(0, batch_.value(i));
      set_.row(i).put(1, registers_[i].address);
    }
  }

  /// Names the first register that the driver refuses. Its answer to a batch does not say which.
  void check(Device& device, const std::string& path) {
    if (device.read(batch_) == 0) return;
    for (const SiteRegister& entry : registers_) {
      Batch alone;
      alone.add(entry.address);
      if (const int error = device.read(alone)) {
        throw BadOption(path + ":" + std::to_string(entry.line) + ": " + device.path() +
                        " refuses to read " + entry.name + ": " + strerror(error));
      }
    }
  }

 private:
  std::vector<SiteRegister> registers_;
};

/// Node c2-1c0s5n3 is on Gemini c2-1c0s5g1, which it shares with n2, or on Aries c2-1c0s5a0.
RouterName find_router(Context context, bool is_gemini) {
  if (context.has("router")) return context.text("router");
  KernelFile file(context.path(node_name_file));
  const std::string_view node = trimmed(file.try_read().value_or(""));
  const size_t n = node.rfind('n');
  if (!node.starts_with('c') || n == std::string_view::npos) return std::nullopt;
  const auto number = to_number(node.substr(n + 1));
  if (!number || *number > 3) return std::nullopt;
  return std::string(node.substr(0, n)) + (is_gemini ? "g" + std::to_string(*number / 2) : "a0");
}

std::optional<TileMap> find_tile_map(Context context, const RouterName& router) {
  if (!context.has("interconnect")) return std::nullopt;
  if (!router) {
    throw BadOption("'interconnect' needs the router's name, and " + context.path(node_name_file) +
                    " holds no node's name; set the option 'router'");
  }
  const std::string path = context.text("interconnect");
  const TileMap map = read_interconnect(path, *router);
  const size_t listed = tile_count - std::count(map.begin(), map.end(), std::nullopt);
  if (listed < torus_tile_count) {
    context.warn(path + " lists " + std::to_string(listed) + " of the 40 torus tiles of " +
                 *router + "; the links leave out the others");
  }
  return map;
}

/// The options are checked before the device is opened, so that a mistake shows on any machine.
Context checked(Context context) {
  if (!context.text("device").starts_with('/')) {
    throw BadOption("option 'device' must be an absolute path");
  }
  if (context.has("router") &&
      (context.text("router").empty() || context.text("router").size() > router_name_bytes)) {
    throw BadOption("option 'router' must be a name of 1 to 24 bytes, such as c2-1c0s5g1");
  }
  if (context.text("chip") == "aries") {
    if (context.has("interconnect")) {
      throw BadOption("option 'interconnect' is for Gemini: Aries has no torus directions");
    }
    if (context.flag("filters")) {
      throw BadOption("option 'filters' is for Gemini: on Aries, list them in 'registers'");
    }
  }
  return context;
}

class Gpcd {
 public:
  static PluginInfo info() {
    std::vector<Schema> schemas = gemini_schemas();
    schemas.push_back(aries_schema());
    schemas.push_back(registers_schema());
    return {
        .name = "gpcd",
        .summary = "Tile, link and NIC counters of Cray Gemini and Aries routers",
        .options =
            {{"chip", OptionType::text, "The kind of router", "gemini", "gemini|aries"},
             {"device", OptionType::text, "The gpcd driver's device", "/dev/gpcd0"},
             {"interconnect", OptionType::path,
              "Gemini: output of 'rtr --interconnect', for links"},
             {"router", OptionType::text, "The router's name; unset to take it from the node's"},
             {"filters", OptionType::boolean, "Gemini: read the filtering counters too", "false"},
             {"registers", OptionType::path, "A file of further registers: names and addresses"}},
        .schemas = std::move(schemas)};
  }

  explicit Gpcd(Context context)
      : context_(checked(context)), device_(context.path(context.text("device"))) {
    const bool is_gemini = context.text("chip") == "gemini";
    const RouterName router = find_router(context, is_gemini);
    parts_ = is_gemini ? gemini_parts(context, router, find_tile_map(context, router))
                       : aries_parts(context, router);
    require_an_answer();
    if (context.has("registers")) {
      const std::string path = context.text("registers");
      auto registers = std::make_unique<SiteRegisters>(context, read_registers(path));
      registers->check(device_, path);
      parts_.push_back(std::move(registers));
    }
    errors_.resize(parts_.size());
  }

  void sample() {
    bool any_read = false;
    for (size_t i = 0; i < parts_.size(); ++i) {
      Part& part = *parts_[i];
      errors_[i].latest = device_.read(part.batch());
      if (errors_[i].latest == 0) {
        part.publish();
        any_read = true;
      } else {
        part.skip();
      }
    }
    if (!any_read) {
      device_.close();  // the driver may have been reloaded
      throw_errno("cannot read registers through " + device_.path(), errors_[0].latest);
    }
    warn_of_new_errors();
  }

  void pause() { device_.close(); }
  void resume() {}  // the next read opens the device

 private:
  struct PartErrors {
    int latest = 0;
    int reported = 0;
  };

  /// One readable part is enough, since a permission level may allow the NIC and not the tiles.
  void require_an_answer() {
    int first_error = 0;
    for (const auto& part : parts_) {
      Batch trial = part->batch();
      const int error = device_.read(trial);
      if (error == 0) return;
      if (first_error == 0) first_error = error;
    }
    const std::string cause = device_.path() + " refuses to read " + context_.text("chip") +
                              " registers: " + strerror(first_error);
    if (first_error == EPERM || first_error == EACCES) {
      throw Unavailable("no privilege (" + cause + "); run as root");
    }
    throw Unavailable(cause + "; check the options 'chip' and 'device'");
  }

  void warn_of_new_errors() {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const int error = errors_[i].latest;
      if (std::exchange(errors_[i].reported, error) == error || error == 0) continue;
      context_.warn("cannot read the " + parts_[i]->name() + " through " + device_.path() + ": " +
                    strerror(error) + "; the other sets go on");
    }
  }

  Context context_;
  Device device_;
  Parts parts_;
  std::vector<PartErrors> errors_;
};

}  // namespace
}  // namespace tessera::samplers::gpcd

TESSERA_SAMPLER(tessera::samplers::gpcd::Gpcd)
