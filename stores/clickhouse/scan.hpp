#pragma once

#include "stores/clickhouse/contents.hpp"
#include "stores/clickhouse/row_binary.hpp"
#include "stores/common/sample_builder.hpp"

namespace tessera::stores {

/// Reader::read(). Returns how many samples it left out, since they lack rows.
uint64_t scan(Contents& contents, const Selection& selection, const Visitor& visitor);

/// The fixed columns of a sample's own line that a pager does not read by itself.
std::vector<clickhouse::SqlColumn> head_columns();
/// Takes those from the front of `values`. The number is that of the sample's rows.
std::pair<FixedValues, uint64_t> take_fixed(const Pager::Key& key, clickhouse::Values& values);

}  // namespace tessera::stores
