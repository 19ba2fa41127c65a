// The parts of the configuration that name plugins. Each function throws UsageError.
#pragma once

#include "core/config/config.hpp"
#include "core/config/config_value.hpp"

namespace tessera {

/// Fills in the samplers of config.pipeline.producer, and the files passed over.
void read_sampler_files(const std::string& directory, const std::string& own_folder,
                        Config& config);

std::vector<StoreConfig> read_stores(const ConfigValue& list, const std::string& directory);

}  // namespace tessera
