#pragma once

#include <algorithm>

#include "core/base/format.hpp"
#include "tests/sim/xe/machine.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

using sim::xe::Gpu;
using sim::xe::Shape;
using sim::xe::Unplug;

/// A node with simulated GPUs. By the end of a test, each event must have been closed, and once.
class GpuNode {
 public:
  ~GpuNode() {
    CHECK(machine.events.empty());
    CHECK(machine.violations == 0);
  }

  /// Each plugging gives a new PMU type.
  Gpu& plug(int card, Gpu model) {
    model.type = sim::xe::first_type + static_cast<uint32_t>(machine.gpus.size());
    const char* shapes[] = {"no_pmu", "no_frequency", "complete"};
    Words command = {source_path("tests/sim/xe/gpu-tree"),
                     root.path(),
                     std::to_string(card),
                     model.address,
                     model.driver,
                     shapes[static_cast<int>(model.shape)],
                     std::to_string(model.type),
                     std::to_string(model.cpu)};
    for (const auto& gt : model.gts) command.push_back(fmt::format("{}:{}", gt.tile, gt.id));
    REQUIRE(run(command).status == 0);
    cards_[model.address] = card;
    Gpu& gpu = machine.gpus.emplace_back(std::move(model));
    pass(0);
    return gpu;
  }

  void unplug(Gpu& gpu, Unplug how) {
    machine.unplug(gpu, how);
    const int card = cards_.at(gpu.address);
    root.remove(pmu(gpu));
    root.remove(device(gpu));
    root.remove(fmt::format("sys/class/drm/card{}", card));
    root.remove(fmt::format("sys/class/drm/renderD{}", 128 + card));
    root.remove(fmt::format("dev/dri/renderD{}", 128 + card));
  }

  /// Lets time pass, and brings sysfs up to date.
  void pass(double seconds) {
    machine.pass(seconds);
    for (const Gpu& gpu : machine.gpus) {
      if (!gpu.plugged) continue;
      const bool xe = gpu.driver == "xe";
      for (const auto& gt : gpu.gts) {
        const std::string folder =
            xe ? fmt::format("{}/tile{}/gt{}/", device(gpu), gt.tile, gt.id)
               : fmt::format("sys/class/drm/card{}/gt/gt{}/", cards_.at(gpu.address), gt.id);
        const auto put = [&](const char* xe_file, const char* i915_file, double value) {
          root.write(folder + (xe ? xe_file : i915_file), fmt::format("{:.0f}\n", value));
        };
        put("freq0/act_freq", "rps_act_freq_mhz", gt.actual_mhz);
        put("freq0/cur_freq", "rps_cur_freq_mhz", gt.requested_mhz);
        put("gtidle/idle_residency_ms", "rc6_residency_ms", gt.c6_ns / 1e6);
      }
    }
  }

  static std::string device(const Gpu& gpu) { return "sys/bus/pci/devices/" + gpu.address; }
  static std::string pmu(const Gpu& gpu) {
    std::string path = "sys/bus/event_source/devices/" + gpu.driver + "_" + gpu.address;
    std::replace(path.begin(), path.end(), ':', '_');
    return path;
  }

  /// Most tests are of the PMU, which xe GPUs use only on request.
  static inline const Words from_pmu = {"source=pmu"};
  static inline const Words by_default = {};

  SamplerRig open(const Words& options = from_pmu) const { return {"xe", root.path(), options}; }

  bool has_event(uint64_t config) const {
    return std::any_of(machine.events.begin(), machine.events.end(),
                       [&](const sim::xe::Event& event) { return event.config == config; });
  }

  Scratch root;
  sim::xe::Machine& machine = sim::xe::install();

 private:
  std::map<std::string, int> cards_;
};

/// A main GT with engines rcs0 and ccs0, and a media GT with vcs0.
inline Gpu media_gpu(Shape shape = Shape::complete) {
  return {"0000:03:00.0",
          "xe",
          0,
          shape,
          {{0, 0, false, 1200, 1500, 0.25}, {1, 0, true, 650, 900, 0.75}},
          {{0, 0, 0, {0.5}}, {0, 4, 0, {0.25}}, {1, 2, 0, {0.125}}}};
}

/// Two tiles, whose GTs are 0 and 2.
inline Gpu two_tile_gpu(Shape shape = Shape::complete) {
  return {"0000:83:00.0",
          "xe",
          0,
          shape,
          {{0, 0, false, 1600, 1650}, {2, 1, false, 1017, 1100}},
          {{0, 4, 0, {0.75}}, {2, 4, 0, {1}}}};
}

}  // namespace tessera::test
