#include "transport/ldms/payloads.hpp"

#include <json/reader.h>

#include <algorithm>
#include <memory>

#include <tessera/events.hpp>

#include "core/model/limits.hpp"
#include "transport/crypto/crypto.hpp"

namespace tessera::ldms {
namespace {

/// Parsing takes many times a text's size in memory, so a larger one is only kept.
constexpr size_t most_parsed_bytes = 256 << 10;
constexpr int deepest_json = 64;

bool is_text(std::string_view data) {
  for (size_t length = 0; !data.empty(); data.remove_prefix(length)) {
    length = utf8_length(data);
    if (length == 0 || data[0] == '\0') return false;
  }
  return true;
}

/// Null unless it is an object or an array.
Json::Value parse_json(const std::string& text) {
  static const std::unique_ptr<Json::CharReader> reader = [] {
    Json::CharReaderBuilder builder;
    Json::CharReaderBuilder::strictMode(&builder.settings_);
    builder["stackLimit"] = deepest_json;
    builder["rejectDupKeys"] = false;
    return std::unique_ptr<Json::CharReader>(builder.newCharReader());
  }();
  Json::Value value;
  try {
    if (text.size() <= most_parsed_bytes &&
        reader->parse(text.data(), text.data() + text.size(), &value, nullptr))
      return value;
  } catch (const Json::Exception&) {  // NOLINT(bugprone-empty-catch): it is nested too deeply
  }
  return {};
}

const Json::Value& member(const Json::Value& object, const char* name) {
  return object.isObject() ? object[name] : Json::Value::nullSingleton();
}

/// A whole number or a short text, as text. Empty for anything else.
std::string name_in(const Json::Value& value) {
  const std::string text = value.isString() || value.isUInt64() ? value.asString() : "";
  return text.size() <= limits::name_bytes && is_text(text) ? text : "";
}

/// Slurm gives 0 for what it does not know.
std::optional<uint64_t> count_in(const Json::Value& value) {
  return value.isUInt64() && value.asUInt64() > 0 ? std::optional(value.asUInt64()) : std::nullopt;
}

/// Darshan, Caliper and Kokkos each have their own word for these.
std::string first_name_in(const Json::Value& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (std::string name = name_in(member(object, key)); !name.empty() && name != "0") return name;
  }
  return "";
}

void read_slurm(const Json::Value& json, Reading& reading) {
  const Json::Value& data = member(json, "data");
  const std::string what = name_in(member(json, "event"));
  const std::string context = name_in(member(json, "context"));
  pipeline::Event& event = reading.event;
  event.job_id = first_name_in(data, {"job_id"});
  event.node = context.substr(0, context.find('('));
  if (event.job_id.empty()) return;
  event.message += " " + what;

  const std::optional<uint64_t> seconds = count_in(member(json, "timestamp"));
  if (!seconds || *seconds > UINT32_MAX ||
      (what != "init" && what != "step_init" && what != "exit"))
    return;
  JobNotice& notice = reading.notice.emplace(JobNotice{std::chrono::seconds(*seconds)});
  if (what == "step_init") {
    notice.user = name_in(member(data, "job_user"));
    notice.name = name_in(member(data, "job_name"));
    return;
  }
  (what == "init" ? notice.start : notice.end) = notice.time;
  if (const Json::Value& uid = member(data, "uid"); uid.isUInt()) notice.uid = uid.asUInt();
  notice.node_count = count_in(member(data, "nnodes"));
}

}  // namespace

Reading read_publication(Publication publication) {
  Reading reading{{.kind = publication.is_message ? "ldms_message" : "ldms_stream",
                   .message = std::string(cut_to(publication.name, limits::name_bytes))}};
  pipeline::Event& event = reading.event;
  if (!is_text(publication.data)) {
    event.payload = transport::crypto().base64(publication.data);
    event.format = "base64";
    return reading;
  }
  const Json::Value json = parse_json(publication.data);
  event.payload = std::move(publication.data);
  event.format = json.isNull() ? "text" : "json";
  if (name_in(member(json, "schema")).starts_with("slurm_")) {
    read_slurm(json, reading);
  } else {
    event.job_id = first_name_in(json, {"job_id", "job-id"});
    event.node = first_name_in(json, {"ProducerName", "node-name"});
  }
  // An event's node is a host list, and a publisher speaks for one node.
  if (event.node.find_first_of("[], ") != std::string::npos) event.node.clear();
  return reading;
}

}  // namespace tessera::ldms
