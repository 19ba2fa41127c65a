#include "analysis/job_reader.hpp"

#include "analysis/job_filter.hpp"
#include "analysis/schemas.hpp"

namespace tessera::analysis {

std::vector<SchemaSummary> JobReader::schemas() {
  if (!schemas_) schemas_ = store_.schemas();
  return *schemas_;
}

void JobReader::read(const Selection& selection, const Visitor& visitor) {
  if (!job_id_) return store_.read(selection, visitor);
  const JobFilter job(*job_id_, store_, find_schema(schemas(), selection.schema), selection,
                      visitor.progress);
  // A job has only some of the rows.
  Selection of_rows = selection;
  of_rows.row_sum.reset();
  store_.read(of_rows,
              {.take = [&](Sample& sample) { return !job.narrow(sample) || visitor.take(sample); },
               .wants =
                   [&](const SampleHead& head) {
                     return job.accepts(head) && (!visitor.wants || visitor.wants(head));
                   },
               .progress = visitor.progress});
}

}  // namespace tessera::analysis
