// The rule gpus_idle: none of a job's GPUs, on any node, has worked for a time.
#include <unordered_map>

#include "analysis/alerts/rule.hpp"
#include "analysis/jobs/span.hpp"
#include "core/base/units.hpp"
#include "core/config/host_names.hpp"

namespace tessera::analysis {
namespace {

/// A GPU counts as working if it was busy for this share of the time between two samples.
constexpr double least_busy_share = 0.005;
/// A job's nodes may take this long to show up, as after a restart of this daemon.
constexpr Nanos time_to_gather = 1min;
/// A GPU whose node has gone unheard for this long is forgotten.
constexpr Nanos longest_stale = 10min;

class IdleGpus final : public SampleRule {
 public:
  explicit IdleGpus(Nanos idle_after) : idle_after_(idle_after) {}

  bool reads(const Schema& schema) override { return schema.name == job_gpus_schema; }

  void see(const Sample& sample, Nanos stale_at, AlertBook& book, Nanos now) override {
    const SetInfo& set = *sample.set;
    const Column job(sample, true, "job");
    const Column busy(sample, true, "busy_time");
    const Column start(sample, true, "start_time");
    Nanos& last_of_set = last_samples_[{set.producer.name, set.name}];
    last_of_set = sample.time;
    for (size_t row = 0; row < set.row_count(); ++row) {
      const std::string id(job.text(row));
      Job& its_job = jobs_.try_emplace(id, Job{.known_since = now}).first->second;
      const auto [entry, is_new] =
          its_job.gpus.try_emplace({set.producer.name, set.labels->names[row]});
      Gpu& gpu = entry->second;
      const double wait_us = to_seconds(sample.time - gpu.time) * 1e6;
      const Number busy_us = busy.number(row);
      const bool can_tell = !is_new && busy_us && gpu.busy_us && gpu.start_us == start.number(row);
      const bool has_worked = can_tell && *busy_us - *gpu.busy_us > least_busy_share * wait_us;
      if (has_worked || !can_tell) gpu.idle_since = now;
      // A GPU with no busy time has been idle since the job got it, so a restart or a failover of
      // this daemon does not delay the alert.
      if (busy_us == 0) {
        const auto start_us =
            static_cast<int64_t>(std::clamp(start.number(row).value_or(4e15), 0.0, 4e15));
        gpu.idle_since =
            std::min(gpu.idle_since, now - (sample.time - std::chrono::microseconds(start_us)));
      }
      gpu = {busy_us, start.number(row), sample.time, gpu.idle_since, stale_at, &last_of_set};
      if (!has_worked) continue;
      its_job.last_work = now;
      end_alert(id, book, now);
    }
  }

  void tick(AlertBook& book, Nanos now) override {
    std::vector<Alert::Key> denied;
    for (auto job = jobs_.begin(); job != jobs_.end();) {
      const std::string& id = job->first;
      auto& [known_since, gpus, last_work] = job->second;
      std::erase_if(
          gpus, [](const auto& entry) { return entry.second.time != *entry.second.last_of_set; });
      if (gpus.empty()) end_alert(id, book, now);
      // Silence ends no alert here, since the job's nodes may report to a partner.
      std::erase_if(gpus,
                    [&](const auto& entry) { return now - longest_stale > entry.second.stale_at; });
      if (gpus.empty()) {
        job = jobs_.erase(job);
        continue;
      }
      const auto is_stale = [&](const auto& entry) { return entry.second.stale_at < now; };
      const auto may_work = [&](const auto& entry) {
        return !is_stale(entry) && now - entry.second.idle_since < idle_after_;
      };
      const Alert::Key key{"", name_, subject_of(id)};
      const bool has_rested = !last_work || now - *last_work >= idle_after_;
      // An alert stands until a GPU is seen to work, also over a restart or a gap.
      const bool stands =
          has_rested && book.find(key) != nullptr && !std::ranges::all_of(gpus, is_stale);
      const bool is_idle_here = has_rested && std::ranges::none_of(gpus, may_work);
      const bool has_all_nodes = now - known_since >= std::min(idle_after_, time_to_gather) &&
                                 std::ranges::none_of(gpus, is_stale);
      if (stands || (is_idle_here && has_all_nodes && !book.is_denied_by_partner(key))) {
        book.holds(alert_for(id, gpus), 0ns, now);
      } else if (!is_idle_here) {
        denied.push_back(key);
      }
      ++job;
    }
    book.set_denied(std::move(denied));
  }

  void take_over(SampleRule& before) override {
    auto* same = dynamic_cast<IdleGpus*>(&before);
    if (same == nullptr) return;
    jobs_ = std::move(same->jobs_);
    last_samples_ = std::move(same->last_samples_);
  }

 private:
  struct Gpu {
    Number busy_us;
    Number start_us;
    Nanos time{};  ///< Of its last sample.
    Nanos idle_since{};
    Nanos stale_at{};
    const Nanos* last_of_set = nullptr;  ///< If that is another time, the job has let it go.
  };
  using Gpus = std::map<std::pair<std::string, std::string>, Gpu>;  // by node and row
  struct Job {
    Nanos known_since{};
    Gpus gpus;
    std::optional<Nanos> last_work;  ///< While this daemon looked, also on GPUs that have gone.
  };

  static std::string subject_of(const std::string& job_id) { return "job " + job_id; }

  Alert alert_for(const std::string& id, const Gpus& gpus) const {
    std::vector<std::string> nodes;
    nodes.reserve(gpus.size());
    for (const auto& [key, gpu] : gpus) nodes.push_back(key.first);
    return {.rule = name_,
            .subject = subject_of(id),
            .set = job_gpus_schema,
            .severity = "warning",
            .message = fmt::format(
                "job {} has left {} idle for over {}", id,
                gpus.size() > 1 ? fmt::format("all its {} GPUs", gpus.size()) : "its GPU",
                format_duration(idle_after_)),
            .job_id = id,
            .job_nodes = compress_hosts(nodes)};
  }

  void end_alert(const std::string& id, AlertBook& book, Nanos now) const {
    if (book.find({"", name_, subject_of(id)}) == nullptr) return;
    book.clear("", name_, [&](const Alert& alert) { return alert.job_id == id; }, now);
  }

  std::string name_ = "gpus_idle";
  Nanos idle_after_;
  std::unordered_map<std::string, Job> jobs_;
  /// Their times, by node and set. None is erased, since GPUs point at them.
  std::map<std::pair<std::string, std::string>, Nanos> last_samples_;
};

}  // namespace

std::unique_ptr<SampleRule> make_idle_gpus_rule(Nanos idle_after) {
  return std::make_unique<IdleGpus>(idle_after);
}

}  // namespace tessera::analysis
