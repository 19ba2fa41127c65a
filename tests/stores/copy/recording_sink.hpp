#pragma once

#include <vector>

#include "stores/common/sample_sink.hpp"

namespace tessera::test {

struct RecordingSink : stores::SampleSink {
  void write(const Sample& sample) override {
    samples.push_back(sample);
    if (!hours.empty() && sample.time < hours.back()) ++late;
  }
  void reached(Nanos time) override { hours.push_back(time); }
  void finish() override {}

  std::vector<Sample> samples;
  std::vector<Nanos> hours;
  size_t late = 0;  ///< Samples from before a time that was said to be reached.
};

}  // namespace tessera::test
