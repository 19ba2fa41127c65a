// What the stores would refuse when they open, and whether the alert command could run.
#pragma once

#include "core/config/config.hpp"

namespace tessera {

/// Throws UsageError. A process of root's becomes the configuration's user for good, as the worker
/// does.
void check_for_worker(const Config& config);

/// The same for only what differs from `running`, in a short-lived worker.
void check_changes_for_worker(const Config& config, const Config& running);
/// That worker's side.
void answer_worker_check();

}  // namespace tessera
