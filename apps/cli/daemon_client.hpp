#pragma once

#include <functional>

#include "apps/cli/arguments.hpp"
#include "core/model/sample.hpp"
#include "core/supervisor/control.hpp"

namespace tessera::cli {

Flag config_flag();

/// Asks the daemon that --config names. Throws if it cannot be reached, or says no.
control::Answer ask_daemon(const Arguments& arguments, const control::Question& question);

void for_each_sample(const control::Answer& answer,
                     const std::function<void(const Sample&)>& visit);

}  // namespace tessera::cli
