#include "core/plugin/store_instance.hpp"

namespace tessera {
namespace {

class StoreCheck final : HostSide {
 public:
  StoreCheck(std::string name, Settings settings)
      : HostSide(std::move(name), std::move(settings)) {}

  void run(const tessera_store& functions) {
    if (functions.check != nullptr) check(functions.check(&host()));
  }
};

}  // namespace

void check_store(const Library& library, std::string name, Settings settings) {
  StoreCheck(std::move(name), std::move(settings)).run(library.store());
}

StoreInstance::StoreInstance(const Library& library, std::string name, Settings settings,
                             std::string state_file)
    : HostSide(std::move(name), std::move(settings)),
      functions_(library.store()),
      state_file_(std::move(state_file)) {
  host().state_file = state_file_.empty() ? nullptr : state_file_.c_str();
  check(functions_.open(&host(), &instance_));
}

StoreInstance::~StoreInstance() {
  functions_.close(instance_);
}

std::string StoreInstance::cursor() const {
  return abi::or_empty(functions_.cursor(instance_));
}

void StoreInstance::write(const Sample& sample) {
  const auto [entry, is_new] = layouts_.try_emplace(sample.set->schema.get(), sample.set->schema);
  Layout& layout = entry->second;
  if (is_new) {
    try {
      check(functions_.prepare(instance_, &layout.c_schema, &layout.handle));
    } catch (const Rejected& cause) {
      layout.rejection = cause.what();
    }
  }
  if (layout.rejection) throw Rejected(*layout.rejection);
  const tessera_sample view = sample.view();
  check(functions_.write(instance_, layout.handle, &view));
}

void StoreInstance::commit(const std::string& cursor) {
  check(functions_.commit(instance_, cursor.c_str()));
}

StoreHealth StoreInstance::health() {
  tessera_store_health told{.size = sizeof told};
  if (functions_.health != nullptr) check(functions_.health(instance_, &told));
  const auto if_known = [](int64_t time_ns) {
    return time_ns > 0 ? std::optional(Nanos(time_ns)) : std::nullopt;
  };
  return {abi::or_empty(told.problem), if_known(told.full_in_ns), told.evicted,
          if_known(told.holds_ns), told.rejected};
}

}  // namespace tessera
