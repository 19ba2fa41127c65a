#include "transport/ldms/pipeline_sink.hpp"

namespace tessera::ldms {

PipelineSink::PipelineSink(transport::EventLoop& loop, pipeline::Pipeline& pipeline)
    : pipeline_(pipeline), next_flush_(loop, [this] { flush(); }) {}

bool PipelineSink::has_room() {
  return pipeline_.admission().admits_live();
}

Nanos PipelineSink::last_time(const std::string& producer, const std::string& set) {
  return pipeline_.journal().ledger().last_time(producer, set);
}

bool PipelineSink::comes_natively(const std::string& producer, const std::string& set) {
  return pipeline_.latest().comes_natively(producer, set);
}

bool PipelineSink::has_forwarded(const std::string& producer) {
  const pipeline::Node* node = pipeline_.latest().find_node(producer);
  return node != nullptr && node->has_forwarded;
}

void PipelineSink::take(const Sample& sample, Nanos read_every) {
  pipeline_.take(sample, {.delay = read_every}, pipeline::Moment::now());
  if (next_flush_.left() == Nanos::max()) next_flush_.set(20ms);
}

void PipelineSink::flush() {
  if (!pipeline_.journal().flush()) return next_flush_.set(100ms);
  pipeline_.journal().trim();
}

}  // namespace tessera::ldms
