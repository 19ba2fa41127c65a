// Letting an idle GPU power down between samples.
#pragma once

#include <cstdint>
#include <string>

#include "samplers/common/source_file.hpp"

namespace tessera::samplers::xe {

/// Each read of a GT's files restarts the GPU's autosuspend timer, so samples that come faster than
/// its delay would keep an idle GPU powered for ever. This class pauses the reads for long enough
/// that the timer expires.
class AutosuspendGap {
 public:
  AutosuspendGap(WarningLog& warnings, const std::string& device)
      : control_(warnings, device + "/power/control"),
        delay_ms_(warnings, device + "/power/autosuspend_delay_ms") {}

  bool covers(int64_t now_ns) const { return now_ns < end_ns_; }

  /// Starts a gap, after a read that found the GPU idle. Another program may be what keeps the GPU
  /// powered, so gaps are a minute apart.
  void note_idle(int64_t now_ns) {
    if (now_ns < next_start_ns_) return;
    next_start_ns_ = now_ns + spacing_ns;
    if (control_.text() != "auto") return;
    const int64_t delay_ns = int64_t{delay_ms_.number<int32_t>().value_or(-1)} * 1'000'000;
    // A negative delay forbids the suspend. A long one would cost too many samples.
    if (delay_ns >= 0 && delay_ns <= spacing_ns / 2) end_ns_ = now_ns + delay_ns + margin_ns;
  }

 private:
  static constexpr int64_t spacing_ns = 60'000'000'000;
  static constexpr int64_t margin_ns = 500'000'000;

  SourceFile control_;
  SourceFile delay_ms_;
  int64_t end_ns_ = 0;
  int64_t next_start_ns_ = 0;
};

}  // namespace tessera::samplers::xe
