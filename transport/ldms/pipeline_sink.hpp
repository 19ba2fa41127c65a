#pragma once

#include "core/pipeline/pipeline.hpp"
#include "transport/event_loop.hpp"
#include "transport/ldms/sample_sink.hpp"

namespace tessera::ldms {

/// Puts pulled samples into the pipeline. One write to the journal serves all that come together.
class PipelineSink final : public SampleSink {
 public:
  PipelineSink(transport::EventLoop& loop, pipeline::Pipeline& pipeline);

  bool has_room() override;
  Nanos last_time(const std::string& producer, const std::string& set) override;
  bool comes_natively(const std::string& producer, const std::string& set) override;
  bool has_forwarded(const std::string& producer) override;
  void take(const Sample& sample, Nanos read_every) override;

 private:
  void flush();

  pipeline::Pipeline& pipeline_;
  transport::Timer next_flush_;
};

}  // namespace tessera::ldms
