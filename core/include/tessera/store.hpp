// The C++ layer for store plugins. A store is a class with
//
//   static tessera::PluginInfo info();
//   explicit MyStore(tessera::Context context);        // open
//   const std::string& cursor() const;                 // of the last commit; empty if none
//   Layout& prepare(tessera::Schema schema);           // any type; the store keeps it until closed
//   void write(Layout& layout, const tessera_sample& sample);
//   void commit(std::string_view cursor);
//
// followed by TESSERA_STORE(MyStore). Its destructor abandons what is not committed. It throws
// tessera::Rejected for what it can never hold; see tessera_store for what any other error does.
#pragma once

#include <type_traits>

#include <tessera/cells.hpp>
#include <tessera/context.hpp>
#include <tessera/schema.hpp>

namespace tessera::abi {

template <class Store>
tessera_store store_functions() {
  using Self = Instance<Store>;
  using Layout = std::remove_reference_t<decltype(std::declval<Store>().prepare(Schema{}))>;
  tessera_store functions{.size = sizeof(tessera_store)};
  functions.open = Self::open;
  functions.close = Self::close;
  functions.cursor = [](void* self) {
    const std::string& cursor = static_cast<Self*>(self)->plugin.cursor();
    return cursor.empty() ? nullptr : cursor.c_str();
  };
  functions.prepare = [](void* self, const tessera_schema* schema, void** layout) {
    return Self::call(self, [&](Store& store) { *layout = &store.prepare(from_c(*schema)); });
  };
  functions.write = [](void* self, void* layout, const tessera_sample* sample) {
    return Self::call(self,
                      [&](Store& store) { store.write(*static_cast<Layout*>(layout), *sample); });
  };
  functions.commit = [](void* self, const char* cursor) {
    return Self::call(self, [&](Store& store) { store.commit(cursor); });
  };
  return functions;
}

}  // namespace tessera::abi

#define TESSERA_STORE(Store)                                                                       \
  extern "C" const tessera_plugin* tessera_plugin_entry(void) {                                    \
    static const tessera::abi::Entry entry(Store::info(), tessera::abi::store_functions<Store>()); \
    return entry.get();                                                                            \
  }
