#include "tests/e2e/site/ldmsd.hpp"

#include "core/base/files.hpp"
#include "core/config/endpoint.hpp"
#include "tests/e2e/site/network.hpp"

namespace tessera::test {

std::string ldms_plugin_folder() {
  const std::string prefix = parent_of(parent_of(find_program("ldmsd").value_or("")));
  return prefix + (path_exists(prefix + "/lib64/ovis-ldms") ? "/lib64" : "/lib") + "/ovis-ldms";
}

Words ldms_environment() {
  const std::string plugins = ldms_plugin_folder();
  return {"LDMSD_PLUGIN_LIBPATH=" + plugins, "ZAP_LIBPATH=" + plugins,
          "LD_LIBRARY_PATH=" + parent_of(plugins) + ":" + plugins};
}

Ldmsd::Ldmsd(const Scratch& site, const std::string& name, const std::string& script,
             const Words& flags)
    : address_(free_address()) {
  site.write(name + ".conf", script);
  const Endpoint endpoint = parse_endpoint(address_);
  command_ = {"ldmsd",
              "-x",
              fmt::format("sock:{}:{}", endpoint.port, endpoint.host),
              "-c",
              site / (name + ".conf"),
              "-m",
              "128M"};
  command_.insert(command_.end(), flags.begin(), flags.end());
  start();
}

Ldmsd::~Ldmsd() {
  if (show_log) fmt::print("---- log of ldmsd ----\n{}{}", process_->out(), process_->err());
}

void Ldmsd::start() {
  process_.reset();
  process_.emplace(command_, ldms_environment());
}

std::string sampler_script(const Words& plugins, const std::string& attributes, Nanos interval) {
  std::string script;
  for (const std::string& plugin : plugins) {
    script += fmt::format(
        "load name={0}\nconfig name={0} producer=stock instance=stock/{0} component_id=3 {1}\n"
        "start name={0} interval={2} offset=0\n",
        plugin, attributes, interval / 1us);
  }
  return script;
}

std::string aggregator_script(const Words& addresses, const std::string& folder,
                              const Words& schemas, const std::string& updater,
                              const std::string& store) {
  std::string script;
  for (const std::string& address : addresses) {
    const Endpoint endpoint = parse_endpoint(address);
    script +=
        fmt::format("prdcr_add name={} host={} port={} xprt=sock type=active reconnect=200000\n",
                    address, endpoint.host, endpoint.port);
  }
  script += fmt::format(
      "prdcr_start_regex regex=.*\nupdtr_add name=u {}\nupdtr_prdcr_add name=u "
      "regex=.*\nupdtr_start name=u\n"
      "load name=store_csv\nconfig name=store_csv path={} {}\n",
      updater, folder, store);
  for (const std::string& schema : schemas) {
    script += fmt::format(
        "strgp_add name={0} plugin=store_csv container=c schema={0}\nstrgp_start name={0}\n",
        schema);
  }
  return script;
}

}  // namespace tessera::test
