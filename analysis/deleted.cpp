#include "analysis/deleted.hpp"

#include "core/base/error.hpp"
#include "core/base/units.hpp"

namespace tessera::analysis {

std::optional<std::string> check_deleted(const std::vector<Period>& gone, Period asked,
                                         std::string_view what, std::string_view advice) {
  // Days that have not come yet held only the samples of a clock that was ahead.
  const Nanos now = wall_now();
  const auto future = std::partition_point(gone.begin(), gone.end(),
                                           [&](Period period) { return period.since < now; });
  if (future == gone.begin()) return std::nullopt;
  std::string text =
      fmt::format("{} from {} to {} have been deleted; {}", what, format_time(gone.front().since),
                  format_time(std::prev(future)->until), advice);
  if (asked.since != Nanos::min()) fail("{}", text);
  return text;
}

std::optional<std::string> check_raw_samples(Reader& store, Period asked) {
  return check_deleted(store.only_rolled_up(asked), asked, "the raw samples",
                       "the rollups that are left answer tessera query with --every 5m or a "
                       "multiple, but not with --job, nor for the least and most of rates");
}

}  // namespace tessera::analysis
