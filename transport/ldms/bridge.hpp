#pragma once

#include <list>

#include "transport/ldms/reshaper.hpp"
#include "transport/ldms/server.hpp"
#include "transport/ldms/source.hpp"

namespace tessera::ldms {

/// Joins a pipeline to LDMS, as its configuration says: stock layouts, the server, and the sources.
class Bridge {
 public:
  /// `refresh` brings in the samples that plugin hosts still hold.
  Bridge(transport::EventLoop& loop, pipeline::Pipeline& pipeline, std::vector<BoundPort> ports,
         transport::Callback refresh);

  void do_housekeeping(Nanos now);
  std::vector<pipeline::SourceStatus> sources() const;

  /// Pulls no more.
  void finish() { sources_.clear(); }

 private:
  void start_pulling();
  void flush();

  pipeline::Pipeline& pipeline_;
  Settings settings_;
  Reshaper reshaper_;
  std::optional<Server> server_;
  Nanos next_sweep_{};
  transport::Timer next_flush_;
  Source::Common common_;
  std::list<Source> sources_;
};

}  // namespace tessera::ldms
