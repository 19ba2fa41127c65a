#pragma once

#include "stores/clickhouse/contents.hpp"

namespace tessera::stores {

/// Reader::read_steps(). The server sums up the samples piece by piece, and a Downsampler joins the
/// pieces. Adds to `incomplete` the samples that it leaves out, since they lack rows.
bool read_steps_on_server(Contents& contents, const Selection& selection,
                          const analysis::Steps& steps, const Visitor& visitor,
                          uint64_t& incomplete);

}  // namespace tessera::stores
