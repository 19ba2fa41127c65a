// Choosing a schema for the columns of a header.
#pragma once

#include "stores/csv/table.hpp"

namespace tessera::stores::csv {

/// A type comes from the KIND file, or else from the sampler of that schema, or else from the
/// values. Throws FormatError for a schema that breaks a limit.
TablePlan plan_table(const std::string& schema_name, const Header& header,
                     const TableSurvey& survey, const Knowledge& knowledge);

}  // namespace tessera::stores::csv
