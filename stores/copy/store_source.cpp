#include "stores/copy/store_source.hpp"

#include <algorithm>
#include <exception>

#include "core/base/format.hpp"
#include "core/base/units.hpp"

namespace tessera::stores {
namespace {

using analysis::Period;

class StoreSource final : public SampleSource {
 public:
  StoreSource(std::unique_ptr<analysis::Reader> reader, SourceScope scope, SourceListener listener)
      : reader_(std::move(reader)), scope_(std::move(scope)), listener_(std::move(listener)) {
    for (const analysis::SchemaSummary& schema : reader_->schemas()) {
      names_.push_back(schema.name);
      if (!schema.first || !schema.last || !scope_.has_schema(schema.name)) continue;
      const Nanos end = std::min(*schema.last, Nanos::max() - 1ns) + 1ns;
      const Period rest{std::max(scope_.period.since, *schema.first),
                        std::min(scope_.period.until, end)};
      if (rest.since >= rest.until) continue;
      pending_.push_back({schema.name, rest});
      likely_end_ = std::max(likely_end_, std::min(rest.until, wall_now()));
    }
  }

  std::vector<std::string> schema_names() const override { return names_; }

  void feed(SampleSink& sink) override {
    for (double hours_done = 0; !pending_.empty(); ++hours_done) {
      Nanos start = Nanos::max();
      for (const Pending& schema : pending_) start = std::min(start, schema.rest.since);
      const Nanos end = end_of_hour(start);
      const double hours_after = std::max(0.0, to_seconds(likely_end_) - to_seconds(end)) / 3600;
      for (size_t i = 0; i < pending_.size(); ++i) {
        const auto progress = [&](double share) {
          const double of_hour =
              (static_cast<double>(i) + share) / static_cast<double>(pending_.size());
          listener_.progress((hours_done + of_hour) / (hours_done + 1 + hours_after));
        };
        progress(0);
        if (pending_[i].rest.since < end) copy_until(end, pending_[i], sink, progress);
      }
      std::erase_if(pending_, [](const Pending& schema) { return schema.is_done(); });
      sink.reached(end);
    }
    tell_what_is_missing();
  }

 private:
  struct Pending {
    std::string name;
    Period rest;

    bool is_done() const { return rest.since >= rest.until; }
  };

  void copy_until(Nanos end, Pending& schema, SampleSink& sink,
                  const std::function<void(double)>& progress) {
    const Period hour{schema.rest.since, std::min(end, schema.rest.until)};
    bool had_samples = false;
    std::exception_ptr sink_error;
    const auto take = [&](const Sample& sample) {
      try {
        sink.write(sample);
      } catch (const std::exception&) {
        sink_error = std::current_exception();
      }
      had_samples = true;
      return !sink_error;
    };
    read({schema.name, hour, scope_.nodes}, {.take = take, .progress = progress});
    if (sink_error) std::rethrow_exception(sink_error);
    schema.rest.since = hour.until;
    if (!had_samples && !schema.is_done()) skip_to_next_sample(schema);
  }

  void skip_to_next_sample(Pending& schema) {
    Nanos next = schema.rest.until;
    const auto take = [&next](const Sample& sample) {
      next = sample.time;
      return false;
    };
    read({.schema = schema.name,
          .period = schema.rest,
          .nodes = scope_.nodes,
          .metrics = analysis::no_metrics()},
         {.take = take});
    schema.rest.since = std::max(schema.rest.since, next);
  }

  /// A copy is the way to save what a damaged store still holds, so an error ends only this read.
  void read(const analysis::Selection& selection, const analysis::Visitor& visitor) {
    try {
      reader_->read(selection, visitor);
    } catch (const std::runtime_error& cause) {
      listener_.unreadable(fmt::format("cannot read all of '{}' from {} to {}: {}",
                                       selection.schema, format_time(selection.period.since),
                                       format_time(selection.period.until), cause.what()));
    }
  }

  void tell_what_is_missing() {
    const std::vector<Period> rolled_up = reader_->only_rolled_up(scope_.period);
    if (!rolled_up.empty()) {
      listener_.note(fmt::format(
          "between {} and {}, the source has periods with only rollups left; they are not copied",
          format_time(rolled_up.front().since), format_time(rolled_up.back().until)));
    }
    if (reader_->has_met_damage()) listener_.unreadable("the source is damaged");
  }

  std::unique_ptr<analysis::Reader> reader_;
  SourceScope scope_;
  SourceListener listener_;
  std::vector<std::string> names_;
  std::vector<Pending> pending_;
  Nanos likely_end_{};  ///< For progress, which a node whose clock is years ahead must not stall.
};

}  // namespace

std::unique_ptr<SampleSource> open_store_source(std::unique_ptr<analysis::Reader> reader,
                                                SourceScope scope, SourceListener listener) {
  return std::make_unique<StoreSource>(std::move(reader), std::move(scope), std::move(listener));
}

}  // namespace tessera::stores
