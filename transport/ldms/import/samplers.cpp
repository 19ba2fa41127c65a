#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "transport/ldms/import/parts.hpp"
#include "transport/ldms/stock_layouts.hpp"

namespace tessera::ldms::import {
namespace {

/// For the samplers that have no stock layout.
struct Nearest {
  const char* ldms_plugins;  ///< Patterns, as words.
  const char* plugin;
  const char* chip = nullptr;
};

constexpr Nearest nearest[] = {{"procdiskstats", "diskstats"},
                               {"procinterrupts", "interrupts"},
                               {"procnet", "netdev"},
                               {"sysclassib ibmad_* opa2", "infiniband"},
                               {"lustre_client lustre2_client lustre_mdc", "lustre"},
                               {"slurm_sampler* job_info_slurm", "jobs"},
                               {"jobinfo", "jobinfo"},
                               {"dcgm_sampler", "nvml"},
                               {"rapl", "rapl"},
                               {"edac", "edac"},
                               {"coretemp", "hwmon"},
                               {"perfevent* papi* syspapi_sampler hweventpapi", "perfevent"},
                               {"cray_gemini_r_sampler", "gpcd", "gemini"},
                               {"cray_aries_r_sampler aries_*mmr*", "gpcd", "aries"}};

bool is_file_name(const std::string& name) {
  const auto is_plain = [](char letter) {
    return isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_' || letter == '-';
  };
  return !name.empty() && name.size() <= 100 && !name.starts_with("tessera_") &&
         !name.starts_with("README") && std::all_of(name.begin(), name.end(), is_plain);
}

/// LDMS skips whatever comes before the digits, so that node12 gives 12.
Json::Value component_id_of(Line& line, const std::string& typed) {
  if (has_variable(typed)) {
    line.notice(fmt::format("{} must hold a number and nothing else", typed));
    return typed;
  }
  const size_t start = typed.find_first_of("0123456789");
  if (start == std::string::npos) return 0;
  const std::string digits =
      typed.substr(start, typed.find_first_not_of("0123456789", start) - start);
  if (digits.size() > 18) line.refuse("component_id has over 18 digits");
  return Json::UInt64{std::stoull(digits)};
}

}  // namespace

void Samplers::load(Line& line, const std::string& name, const std::string& plugin) {
  if (by_name_.contains(name)) line.refuse(fmt::format("'{}' is loaded already", name));
  Json::Value& file = (by_name_[name] = {&line, plugin}).file;
  if (const StockLayout* layout = find_stock_layout(plugin)) {
    file["plugin"] = std::string(layout->plugin);
    file["ldms"]["layout"] = plugin;
    return;
  }
  const auto* found = std::find_if(std::begin(nearest), std::end(nearest), [&](const Nearest& one) {
    return matches_any(split(one.ldms_plugins, ' '), plugin);
  });
  if (found == std::end(nearest)) return line.pass_over("Tessera has no plugin like " + plugin);
  // A second one would only read the same counters again.
  for (const auto& [other_name, other] : by_name_) {
    if (other.ldms_plugin != plugin && other.file.get("plugin", "") == found->plugin &&
        !other.file.isMember("ldms")) {
      return line.pass_over(
          fmt::format("the plugin {} stands in for '{}' already", found->plugin, other_name));
    }
  }
  file["plugin"] = found->plugin;
  if (found->chip != nullptr) file["options"]["chip"] = found->chip;
  line.notice(fmt::format("{0} becomes the plugin {1}, whose columns differ: see tessera-{1}(7)",
                          plugin, found->plugin));
}

void Samplers::follow(Line& line, const std::string& name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) line.refuse(fmt::format("no plugin '{}' is loaded", name));
  Sampler& sampler = found->second;
  if (line.verb() == "term") {
    by_name_.erase(found);
  } else if (sampler.file.isNull()) {
    line.pass_over(fmt::format("nor was the loading of '{}'", name));
  } else if (line.verb() == "config") {
    configure(line, sampler);
  } else if (sampler.started = line.verb() == "start"; sampler.started) {
    line.require("interval");
    read_schedule(line, sampler.interval, sampler.offset);
  }
}

void Samplers::share(Line& line, Json::Value& object, const std::string& key,
                     const Json::Value& value) {
  if (!object.isMember(key)) object[key] = value;
  if (object[key] == value) return;
  line.notice(fmt::format("a daemon has one {}, so it stays {}", key, object[key].asString()));
}

void Samplers::configure(Line& line, Sampler& sampler) {
  const std::string producer = line.take("producer").value_or("");
  if (producer.find('/') != std::string::npos || producer.size() > 255 || producer == "." ||
      producer == "..") {
    line.refuse(fmt::format("'{}' cannot name a producer", producer));
  }
  if (!producer.empty()) share(line, daemon_, "producer", producer);
  if (const auto id = line.take("component_id"))
    share(line, daemon_, "component_id", component_id_of(line, *id));
  for (const char* key : {"uid", "gid", "perm"}) {
    const std::optional<std::string> value = line.take(key);
    if (value && !value->starts_with('-')) share(line, access_, key, *value);
  }
  if (!line.take("perm") && !producer.empty()) with_default_mode_.push_back(&line);
  line.take("job_set");  // every sample carries the node's job
  if (line.take("set_array_card")) {
    line.notice(
        "there is no ring: Tessera collectors get every sample, and LDMS readers the latest");
  }
  if (const auto instance = line.take("instance")) {
    const std::string last = instance->substr(instance->rfind('/') + 1);
    if (is_file_name(last)) sampler.instance = last;
    if (*instance != producer + "/" + sampler.instance) {
      line.notice(fmt::format(
          "sets are named PRODUCER/NAME after their files, so {} gets another name", *instance));
    }
  }
  configure_options(line, sampler);
}

void Samplers::configure_options(Line& line, Sampler& sampler) {
  Json::Value& file = sampler.file;
  const std::string plugin = file["plugin"].asString();
  const auto move_list = [&](const char* attribute, const char* option) {
    Words names;
    for (const std::string& name : split(line.take(attribute).value_or(""), ',')) {
      if (std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
      if (names.size() > 1000) line.refuse(fmt::format("{}= has over 1000 names", attribute));
    }
    // Text, since a variable may hold several names.
    if (!names.empty()) file["options"][option] = join(names, ",");
    return join(names, ",");
  };
  if (plugin == "diskstats") move_list("device", "include");
  if (plugin == "netdev") {
    const std::string interfaces = move_list("ifaces", "include");
    if (!interfaces.empty() && sampler.ldms_plugin == "procnetdev")
      file["ldms"]["rows"] = interfaces;
    move_list("exclude", "exclude");
  }
  if (!file.isMember("ldms")) return;
  if (const auto schema = line.take("schema"); schema && *schema != sampler.ldms_plugin) {
    file["ldms"]["schema"] = *schema;
  }
  if (const auto cpus = sampler.ldms_plugin == "procstat" ? line.take("maxcpu") : std::nullopt) {
    if (const Json::Value count = component_id_of(line, *cpus); count.asString() != "0")
      file["ldms"]["cpus"] = count;
  }
}

Json::Value Samplers::finish(Translation& result) {
  for (auto& [name, sampler] : by_name_) {
    Json::Value& file = sampler.file;
    if (file.isNull()) continue;
    if (sampler.interval) file["interval"] = sampler.interval->text;
    if (sampler.offset && sampler.offset->value != 0ns) file["offset"] = sampler.offset->text;
    // LDMS's job samplers need no start.
    if (!sampler.started && !file["plugin"].asString().starts_with("job")) {
      file["enabled"] = false;
      sampler.loaded_by->notice(
          fmt::format("'{}' is not started, so its file is not enabled", name));
    }
    const std::string wanted = !sampler.instance.empty() ? sampler.instance
                               : is_file_name(name)      ? name
                                                         : file["plugin"].asString();
    std::string instance = wanted;
    for (int n = 2; result.samplers.contains(instance); ++n)
      instance = wanted + "_" + std::to_string(n);
    if (instance != wanted)
      sampler.loaded_by->notice(
          fmt::format("the name {} is taken, so its set is {}", wanted, instance));
    result.samplers[instance] = file;
  }
  for (Line* line : with_default_mode_) {
    if (access_.isMember("perm")) share(*line, access_, "perm", "0440");
  }
  for (const std::string& key : daemon_.getMemberNames()) result.daemon[key] = daemon_[key];
  return access_;
}

}  // namespace tessera::ldms::import
