#include "core/plugin/store_instance.hpp"

namespace tessera {

StoreInstance::StoreInstance(const Library& library, std::string name, Settings settings)
    : HostSide(std::move(name), std::move(settings)), functions_(library.store()) {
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

}  // namespace tessera
