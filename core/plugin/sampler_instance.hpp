#pragma once

#include <list>
#include <string>

#include "core/model/sample.hpp"
#include "core/plugin/host_side.hpp"
#include "core/plugin/library.hpp"

namespace tessera {

struct SamplerSetup {
  Producer producer;
  std::string instance;
  std::string root = "/";
  Nanos interval = 1s;
  Settings settings;

  bool operator==(const SamplerSetup&) const = default;
};

/// An open sampler, and so one epoch of its sets. Its calls throw what the plugin reports:
/// Unavailable, BadOption or a plain error. The library must outlive it.
class SamplerInstance final : HostSide {
 public:
  SamplerInstance(const Library& library, const SamplerSetup& setup);
  ~SamplerInstance();

  /// Takes a sample of each set. Allocates only when the plugin declares one.
  void sample();

  /// Calls visit(Sample&) for each sample that the last sample() took.
  template <class Visit>
  void for_each_sample(Visit visit) {
    for (Part& part : parts_) {
      if (part.fresh) visit(part.sample);
    }
  }

  /// The node's one job according to the last sample(). Empty if it named none.
  const std::string& named_job() const { return named_job_; }
  /// Whether it said that several jobs may be running, which overrules any other sampler's name.
  bool saw_shared_node() const { return saw_shared_node_; }

  bool keeps_totals_over_pause() const { return functions_.pause != nullptr; }
  void pause() { check(functions_.pause(instance_)); }
  void resume() { check(functions_.resume(instance_)); }

 private:
  /// Stays after it is retired, so that seq goes on if it is declared again.
  struct Part {
    std::string name;
    Sample sample;
    tessera_set cells{};
    bool declared = false;
    bool fresh = false;
  };

  static SamplerInstance& self(const tessera_host* host);
  Part& find_part(const std::string& name);
  tessera_set* declare(const char* part, const tessera_schema& schema, const char* const* labels,
                       size_t label_count) noexcept;

  const tessera_sampler& functions_;
  Producer producer_;
  std::string root_;
  uint64_t epoch_;
  std::list<Part> parts_;  // plugins hold pointers into these
  std::string named_job_;
  bool saw_shared_node_ = false;
  void* instance_ = nullptr;
};

}  // namespace tessera
