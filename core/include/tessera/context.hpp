// What samplers and stores have in common: options, errors, and calls to the host.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/plugin.h>
#include <tessera/schema.hpp>

namespace tessera {

/// No such hardware, or no privilege to read it. Say which, and the remedy, in one line.
struct Unavailable : std::runtime_error {
  using runtime_error::runtime_error;
};

/// An option, or a file that an option names, is wrong in a way that its type cannot show.
struct BadOption : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A store can never hold this layout or sample, and has kept none of it.
struct Rejected : std::runtime_error {
  using runtime_error::runtime_error;
};

enum class OptionType : uint8_t {
  text = TESSERA_OPTION_TEXT,
  list = TESSERA_OPTION_LIST,
  integer = TESSERA_OPTION_INTEGER,
  boolean = TESSERA_OPTION_BOOLEAN,
  duration = TESSERA_OPTION_DURATION,
  size = TESSERA_OPTION_SIZE,
  path = TESSERA_OPTION_PATH,
};

/// See tessera_option.
struct Option {
  std::string name;
  OptionType type = OptionType::text;
  std::string help;
  std::optional<std::string> fallback;
  std::string choices;
  bool required = false;
  int64_t minimum = 0;
  int64_t maximum = 0;
};

struct PluginInfo {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<Schema> schemas;  ///< Samplers only, for `tessera plugins`.
  uint32_t flags = 0;           ///< Samplers only: TESSERA_ISOLATE, TESSERA_NAMES_JOB.
};

/// An instance's link to its host. Cheap to copy, and valid for as long as the instance.
class Context {
 public:
  explicit Context(const tessera_host* host) : host_(host) {}

  std::string instance() const { return host_->instance; }
  std::chrono::nanoseconds interval() const { return std::chrono::nanoseconds(host_->interval_ns); }

  /// See tessera_host. Only samplers have a producer. Without a state file, its name is empty.
  std::string producer() const { return current_host().producer; }
  std::string state_file() const { return abi::or_empty(current_host().state_file); }

  /// Where the kernel file `absolute` is, under the configured root.
  std::string path(std::string_view absolute) const {
    return std::string(host_->root).append(absolute);
  }

  /// Whether the option has a value or a default. Only list() may be asked for one that has not.
  bool has(std::string_view option) const { return find(option) != nullptr; }
  std::string text(std::string_view option) const { return get(option).texts[0]; }
  int64_t number(std::string_view option) const { return get(option).number; }
  bool flag(std::string_view option) const { return number(option) != 0; }
  std::chrono::nanoseconds duration(std::string_view option) const {
    return std::chrono::nanoseconds(number(option));
  }
  std::vector<std::string> list(std::string_view option) const {
    const tessera_setting* setting = find(option);
    if (setting == nullptr) return {};
    return {setting->texts, setting->texts + setting->text_count};
  }

  void warn(const std::string& message) const { host_->warn(host_, message.c_str()); }
  void name_job(const char* job_id) const { host_->name_job(host_, job_id); }
  const tessera_host* host() const { return host_; }

  /// For the fields that the first release's host lacks.
  const tessera_host& current_host() const {
    if (host_->size < offsetof(tessera_host, publish) + sizeof host_->publish)
      throw Unavailable("this plugin needs a later release of Tessera");
    return *host_;
  }

 private:
  const tessera_setting* find(std::string_view option) const {
    for (size_t i = 0; i < host_->setting_count; ++i) {
      const tessera_setting& setting = abi::element(host_->settings, i);
      if (setting.name == option) return &setting;
    }
    return nullptr;
  }

  const tessera_setting& get(std::string_view option) const {
    if (const tessera_setting* setting = find(option)) return *setting;
    throw BadOption("option '" + std::string(option) + "' is not set");
  }

  const tessera_host* host_;
};

namespace abi {

/// Runs `action`, and turns what it throws into a result of the C interface.
template <class Action>
int guarded(const tessera_host* host, Action action) noexcept {
  const auto fail = [host](const char* cause, int result) {
    host->fail(host, cause);
    return result;
  };
  try {
    action();
    return TESSERA_OK;
  } catch (const Unavailable& error) {
    return fail(error.what(), TESSERA_UNAVAILABLE);
  } catch (const BadOption& error) {
    return fail(error.what(), TESSERA_BAD_OPTION);
  } catch (const Rejected& error) {
    return fail(error.what(), TESSERA_REJECTED);
  } catch (const std::exception& error) {
    return fail(error.what(), TESSERA_ERROR);
  } catch (...) {
    return fail("unknown exception", TESSERA_ERROR);
  }
}

/// The object behind the C interface's `void* instance`.
template <class Plugin>
struct Instance {
  explicit Instance(const tessera_host* its_host) : host(its_host), plugin(Context(its_host)) {}

  static int open(const tessera_host* its_host, void** instance) {
    return guarded(its_host, [&] { *instance = new Instance(its_host); });
  }
  static void close(void* instance) { delete static_cast<Instance*>(instance); }

  template <class Action>
  static int call(void* instance, Action action) {
    auto& self = *static_cast<Instance*>(instance);
    return guarded(self.host, [&] { action(self.plugin); });
  }

  const tessera_host* host;
  Plugin plugin;
};

/// Owns all that a tessera_plugin points to.
class Entry {
 public:
  Entry(PluginInfo info, tessera_sampler sampler) : Entry(std::move(info)) {
    for (const Schema& schema : info_.schemas) views_.emplace_back(schema);
    for (const SchemaView& view : views_) schemas_.push_back(view.get());
    sampler_ = sampler;
    sampler_.flags = info_.flags;
    sampler_.schemas = schemas_.data();
    sampler_.schema_count = schemas_.size();
    plugin_.sampler = &sampler_;
  }
  Entry(PluginInfo info, tessera_store store) : Entry(std::move(info)) {
    store_ = store;
    plugin_.store = &store_;
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  const tessera_plugin* get() const { return &plugin_; }

 private:
  explicit Entry(PluginInfo info) : info_(std::move(info)) {
    for (const Option& option : info_.options) {
      options_.push_back({sizeof(tessera_option), option.name.c_str(),
                          static_cast<uint32_t>(option.type), option.help.c_str(),
                          option.fallback ? option.fallback->c_str() : nullptr,
                          option.choices.empty() ? nullptr : option.choices.c_str(),
                          option.required ? 1U : 0U, option.minimum, option.maximum});
    }
    plugin_ = {sizeof(tessera_plugin), TESSERA_ABI_VERSION, info_.name.c_str(),
               info_.summary.c_str(),  options_.data(),     options_.size()};
  }

  PluginInfo info_;
  std::vector<tessera_option> options_;
  std::vector<SchemaView> views_;
  std::vector<tessera_schema> schemas_;
  tessera_sampler sampler_{};
  tessera_store store_{};
  tessera_plugin plugin_{};
};

}  // namespace abi
}  // namespace tessera
