#include <tessera/sampler.hpp>

#include "samplers/common/name_filter.hpp"
#include "samplers/powerpmu/prober.hpp"

namespace tessera::samplers::power {
namespace {

/// The tallies come first, in the order of Verdict.
enum class NodeMetric {
  passed,
  failed,
  inconclusive,
  not_applicable,
  pmu_name,
  pvr,
  isa_3_1,
  compat
};
enum class Row {
  verdict,
  verdict_code,
  reason,
  subject,
  raw,
  mask,
  expected,
  shared,
  bhrb_entries,
  bhrb_mispredicted,
  mmcra,
  first_field,
};

struct DecodedField {
  const char* name;
  BitField field;
  const char* help;
};

std::vector<DecodedField> decoded_fields(bool isa_3_1) {
  return {
      {"bhrb_disable", mmcra::bhrb_disable, "MMCRA: 1 if branch recording is off; ISA 3.1 only"},
      {"ifm", mmcra::ifm, "MMCRA: branch filter; 0 any, 1 calls, 2 indirect, 3 conditional"},
      {"sample_enable", mmcra::sample_enable, "MMCRA: 1 if instructions are being marked"},
      {"sample_mode", mmcra::sample_mode, "MMCRA: random sampling mode"},
      {"eligibility", mmcra::eligibility, "MMCRA: which instructions may be marked"},
      {"sdar_mode", mmcra::sdar_mode, "MMCRA: when the sampled data address is updated"},
      {"thresh_select", mmcra::thresh_select, "MMCRA: what the threshold counter counts"},
      {"thresh_start", mmcra::thresh_start, "MMCRA: what starts the threshold counter"},
      {"thresh_stop", mmcra::thresh_stop, "MMCRA: what stops the threshold counter"},
      {"thresh_cmp", mmcra::thresh_cmp(isa_3_1), "MMCRA: the threshold, as encoded"}};
}

Schema schema() {
  Schema result{
      "powerpmu",
      {gauge("passed", "checks", "Checks that passed"),
       gauge("failed", "checks", "Checks that failed"),
       gauge("inconclusive", "checks", "Checks that other users of the PMU kept from a verdict"),
       gauge("not_applicable", "checks", "Checks of features that this processor or kernel lacks"),
       text("pmu_name", 16, "The kernel's PMU driver"),
       constant("pvr", "", "Processor version register"),
       constant("isa_3_1", "", "1 if the features of ISA 3.1 (POWER10) are there"),
       constant("compatibility_mode", "", "1 if the processor poses as an older one")},
      "check",
      {text("verdict", 16, "pass, fail, inconclusive or not applicable", Kind::gauge),
       gauge("verdict_code", code_unit, "0 pass, 1 fail, 2 inconclusive, 3 not applicable"),
       text("reason", 40, "Why the check did not pass", Kind::gauge),
       text("register", 8, "The register that was compared", Kind::gauge),
       gauge("raw", code_unit, "Its whole value"),
       gauge("mask", code_unit, "The bits that were compared"),
       gauge("expected", code_unit, "What those bits should be"),
       gauge("shared", "", "1 if the sample showed other events on the CPU"),
       gauge("bhrb_entries", "branches", "Entries in the sample's branch stack"),
       gauge("bhrb_mispredicted", "branches", "Those marked as mispredicted"),
       gauge("mmcra", code_unit, "MMCRA in the sample")}};
  for (const DecodedField& decoded : decoded_fields(true)) {
    result.row_metrics.push_back(gauge(decoded.name, "", decoded.help));
  }
  return result;
}

/// A misspelt name is an error, since running no check would look like a healthy node.
void require_patterns_to_match(Context context) {
  const std::vector<Check> all = checks_for({});
  for (const std::string option : {"include", "exclude"}) {
    for (const std::string& pattern : context.list(option)) {
      if (std::none_of(all.begin(), all.end(), [&](const Check& check) {
            return fnmatch(pattern.c_str(), check.name, 0) == 0;
          })) {
        throw BadOption(option + ": no check matches '" + pattern + "'; see tessera-powerpmu(7)");
      }
    }
  }
}

std::vector<Check> chosen_checks(Context context, const Platform& platform) {
  const NameFilter filter(context);
  std::vector<Check> checks = checks_for(platform);
  std::erase_if(checks, [&](const Check& check) { return !filter.passes(check.name); });
  return checks;
}

class PowerPmu {
 public:
  static PluginInfo info() {
    return {.name = "powerpmu",
            .summary = "Health checks of PMU sampling and branch history on POWER9 and later",
            .options = NameFilter::options("checks"),
            .schemas = {schema()},
            .flags = TESSERA_ISOLATE};
  }

  explicit PowerPmu(Context context) : context_(context), set_(context) {
    require_patterns_to_match(context);
    std::vector<std::string> names;
    for (const Check& check : chosen_checks(context, {})) names.emplace_back(check.name);
    if (names.empty()) throw BadOption("include and exclude leave no check to run");
    platform_ = detect_platform(context);
    fields_ = decoded_fields(platform_.isa_3_1);
    start_prober();
    set_.declare(schema(), std::move(names));
  }

  void sample() {
    // The events watch one thread, and a host may call from another.
    if (!prober_ || prober_->thread() != current_thread()) start_prober();
    std::array<size_t, 4> tally{};
    for (size_t check = 0; check < set_.labels().size(); ++check) {
      const Finding finding = prober_->run(check);
      ++tally[static_cast<size_t>(finding.verdict)];
      publish(finding, set_.row(check));
    }
    for (size_t verdict = 0; verdict < tally.size(); ++verdict) set_.put(verdict, tally[verdict]);
    set_.put(NodeMetric::pmu_name, platform_.pmu_name);
    set_.put(NodeMetric::pvr, platform_.pvr);
    set_.put(NodeMetric::isa_3_1, platform_.isa_3_1);
    set_.put(NodeMetric::compat, platform_.compatibility_mode);
  }

 private:
  void start_prober() { prober_.emplace(context_, platform_, chosen_checks(context_, platform_)); }

  void publish(const Finding& finding, const Values& row) const {
    row.put(Row::verdict, name_of(finding.verdict));
    row.put(Row::verdict_code, static_cast<unsigned>(finding.verdict));
    if (finding.reason != nullptr) row.put(Row::reason, finding.reason);
    if (const auto& comparison = finding.comparison) {
      row.put(Row::subject, comparison->subject);
      row.put(Row::raw, comparison->raw);
      row.put(Row::mask, comparison->mask);
      row.put(Row::expected, comparison->expected);
    }
    if (!finding.snapshot) return;
    const Registers& registers = finding.snapshot->registers;
    row.put(Row::shared, finding.shared);
    row.put(Row::bhrb_entries, finding.snapshot->branches);
    row.put(Row::bhrb_mispredicted, finding.snapshot->mispredicted);
    row.put(Row::mmcra, registers[Register::mmcra]);
    for (size_t i = 0; i < fields_.size(); ++i) {
      const BitField field = fields_[i].field;
      if (field.shift == mmcra::bhrb_disable.shift && !platform_.isa_3_1) continue;
      row.put(static_cast<size_t>(Row::first_field) + i, field.in(registers));
    }
  }

  Context context_;
  Platform platform_;
  std::vector<DecodedField> fields_;
  std::optional<Prober> prober_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers::power

TESSERA_SAMPLER(tessera::samplers::power::PowerPmu)
