#include "core/plugin/sampler_instance.hpp"

#include <algorithm>
#include <cstring>

#include "core/base/error.hpp"
#include "core/base/random.hpp"
#include "core/model/limits.hpp"

namespace tessera {

SamplerInstance::SamplerInstance(const Library& library, const SamplerSetup& setup)
    : HostSide(setup.instance, setup.settings),
      functions_(library.sampler()),
      producer_(setup.producer),
      root_(setup.root.substr(0, setup.root.find_last_not_of('/') + 1)),
      epoch_(random_u64()) {
  named_job_.reserve(limits::name_bytes);
  host().root = root_.c_str();
  host().interval_ns = setup.interval.count();
  host().declare = [](const tessera_host* host, const char* part, const tessera_schema* schema,
                      const char* const* labels, size_t label_count) {
    return self(host).declare(part, *schema, labels, label_count);
  };
  host().retire = [](const tessera_host* host, const char* part) {
    self(host).find_part(abi::or_empty(part)).declared = false;
  };
  host().name_job = [](const tessera_host* host, const char* job_id) {
    const bool valid = job_id != nullptr && strlen(job_id) <= limits::name_bytes;
    self(host).named_job_ = valid ? job_id : "";
    self(host).saw_shared_node_ = valid && *job_id == '\0';
  };
  check(functions_.open(&host(), &instance_));
}

SamplerInstance::~SamplerInstance() {
  functions_.close(instance_);
}

void SamplerInstance::sample() {
  for (Part& part : parts_) {
    std::fill(part.sample.words.begin(), part.sample.words.end(), 0);
    part.cells.skip = 0;
    part.fresh = false;
  }
  named_job_.clear();
  saw_shared_node_ = false;

  const Nanos time = wall_now();
  const Nanos start = steady_now();
  check(functions_.sample(instance_));
  const Nanos duration = steady_now() - start;

  for (Part& part : parts_) {
    part.fresh = part.declared && part.cells.skip == 0;
    if (!part.fresh) continue;
    ++part.sample.seq;
    part.sample.time = time;
    part.sample.duration = duration;
  }
}

SamplerInstance& SamplerInstance::self(const tessera_host* host) {
  return static_cast<SamplerInstance&>(from(host));
}

SamplerInstance::Part& SamplerInstance::find_part(const std::string& name) {
  const auto found = std::find_if(parts_.begin(), parts_.end(),
                                  [&](const Part& part) { return part.name == name; });
  return found != parts_.end() ? *found : parts_.emplace_back(Part{name});
}

tessera_set* SamplerInstance::declare(const char* part_name, const tessera_schema& schema,
                                      const char* const* labels, size_t label_count) noexcept try {
  const std::string suffix = abi::or_empty(part_name);
  SetPtr set = make_set({.producer = producer_,
                         .name = suffix.empty() ? instance_name() : instance_name() + "/" + suffix,
                         .epoch = epoch_,
                         .interval = Nanos(host().interval_ns),
                         .schema = share_schema(abi::from_c(schema)),
                         .labels = share_labels({labels, labels + label_count})});
  if (set->schema->name.starts_with("tessera_")) {
    fail("schema name '{}' is reserved for the daemon", set->schema->name);
  }
  Part& part = find_part(suffix);
  // The same pointer tells every later stage that the layout has not changed.
  part.sample.reset(part.sample.set && *part.sample.set == *set ? part.sample.set : set);
  part.cells = part.sample.writable();
  part.declared = true;
  return &part.cells;
} catch (const std::exception& error) {
  set_cause(error.what());
  return nullptr;
}

}  // namespace tessera
