#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include <tessera/store.hpp>

#include "core/model/sample.hpp"
#include "core/plugin/host_side.hpp"
#include "core/plugin/library.hpp"

namespace tessera {

/// An open store. After any error but Rejected it must be closed. The library must outlive it.
class StoreInstance final : HostSide {
 public:
  /// `state_file` is empty for none.
  StoreInstance(const Library& library, std::string name, Settings settings,
                std::string state_file = "");
  ~StoreInstance();

  /// The cursor of the store's last commit. Empty if it holds none.
  std::string cursor() const;

  /// Throws Rejected if the store can never hold the sample.
  void write(const Sample& sample);

  void commit(const std::string& cursor);

  /// Call this after a commit. It is empty for a store that does not report its health.
  StoreHealth health();

  size_t layout_count() const { return layouts_.size(); }

 private:
  struct Layout {
    explicit Layout(SchemaPtr shared) : schema(std::move(shared)), view(*schema) {}

    SchemaPtr schema;
    abi::SchemaView view;
    tessera_schema c_schema = view.get();
    void* handle = nullptr;
    std::optional<std::string> rejection;
  };

  const tessera_store functions_;
  std::string state_file_;
  std::unordered_map<const SharedSchema*, Layout> layouts_;
  void* instance_ = nullptr;
};

/// Throws what the store would refuse these settings with, without opening it.
void check_store(const Library& library, std::string name, Settings settings);

}  // namespace tessera
