#include "core/plugin/host_side.hpp"

#include <cstring>
#include <utility>

namespace tessera {
namespace {

constexpr size_t max_message_bytes = 1024;

std::string_view bounded(const char* message) {
  return message != nullptr ? std::string_view(message, strnlen(message, max_message_bytes)) : "";
}

}  // namespace

HostSide::HostSide(std::string instance, Settings settings)
    : instance_(std::move(instance)), settings_(std::move(settings)), texts_(settings_.size()) {
  for (size_t i = 0; i < settings_.size(); ++i) {
    for (const std::string& item : settings_[i].texts) texts_[i].push_back(item.c_str());
    c_settings_.push_back({sizeof(tessera_setting), settings_[i].name.c_str(), settings_[i].number,
                           texts_[i].data(), texts_[i].size()});
  }
  host_.size = sizeof host_;
  host_.context = this;
  host_.instance = instance_.c_str();
  host_.root = "";
  host_.settings = c_settings_.data();
  host_.setting_count = c_settings_.size();
  host_.fail = [](const tessera_host* host, const char* cause) { from(host).set_cause(cause); };
  host_.warn = [](const tessera_host* host, const char* message) {
    from(host).warnings_(fmt::format("{}: {}", host->instance, bounded(message)));
  };
}

void HostSide::set_cause(const char* cause) {
  if (!bounded(cause).empty()) cause_ = bounded(cause);
}

void HostSide::check(int result) {
  if (result == TESSERA_OK) return cause_.clear();
  const std::string cause = cause_.empty() ? "the plugin gave no cause" : std::exchange(cause_, "");
  if (result == TESSERA_UNAVAILABLE) throw Unavailable(cause);
  if (result == TESSERA_BAD_OPTION) throw BadOption(cause);
  if (result == TESSERA_REJECTED) throw Rejected(cause);
  throw std::runtime_error(cause);
}

}  // namespace tessera
