// A job's GPUs on one node.
#pragma once

#include "analysis/jobs/node_spans.hpp"

namespace tessera::analysis {

/// Gives `use` its GPUs and their time. Its coverage must be set, and whether it is whole.
void add_gpus(const Sources& sources, Period period, NodeUse& use);

/// Nothing if it is not known for all of the job's GPUs. An APU has none of its own.
Number energy_of_gpus(const Sources& sources, const NodeUse& use, bool has_apus,
                      double enough_seconds);

}  // namespace tessera::analysis
