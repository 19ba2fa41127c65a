// Reading stored events.
#pragma once

#include "analysis/forwarding_reader.hpp"

namespace tessera::analysis {

/// With all its pieces joined. Empty if the event has none.
std::string payload_of(const Sample& event);

/// Whether the event is about one of the nodes. The daemon that told of it may be another.
bool is_about(const Sample& event, const HostList& nodes);
/// Has the selection give what is_about() reads.
void add_metrics_of_subject(Selection& selection);

/// Selects events by the nodes that they are about, and leaves all other schemas as they are.
class EventReader final : public ForwardingReader {
 public:
  using ForwardingReader::ForwardingReader;

  std::vector<SchemaSummary> schemas() override;
  void read(const Selection& selection, const Visitor& visitor) override;
};

}  // namespace tessera::analysis
