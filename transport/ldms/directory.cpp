#include "transport/ldms/directory.hpp"

#include <json/reader.h>

#include <charconv>

#include "transport/ldms/protocol.hpp"

namespace tessera::ldms {
namespace {

std::string time_object(Nanos time) {
  return fmt::format(R"({{"sec":{},"usec":{}}})", time / 1s, time % 1s / 1us);
}

std::string mode_text(uint32_t perm) {
  std::string text = "-rwxrwxrwx";
  for (size_t bit = 0; bit < 9; ++bit) {
    if ((perm >> bit & 1) == 0) text[9 - bit] = '-';
  }
  return text;
}

/// Stock readers use each member without checking that it is there. The names need no escaping.
std::string describe(const Export& set, const Access& access) {
  const ImageWriter& image = *set.writer;
  std::string digest;
  for (const char byte : image.plan().digest())
    digest += fmt::format("{:02X}", static_cast<uint8_t>(byte));
  return fmt::format(
      R"({{"name":"{}","schema":"{}","digest":"{}","flags":"CL ","meta_size":{},"data_size":{},)"
      R"("heap_size":{},"uid":{},"gid":{},"perm":"{}","card":{},"array_card":1,"meta_gn":{},)"
      R"("data_gn":{},"timestamp":{},"duration":{},"info":[{{"key":"{}","value":"{}"}}]}})",
      image.instance(), image.schema(), digest, image.metadata_size(), image.slot_size(),
      image.heap_size(), access.uid.value_or(0), access.gid.value_or(0), mode_text(access.perm),
      image.plan().metric_count(), ImageWriter::metadata_generation, set.generation,
      time_object(set.sample.time), time_object(set.sample.duration), interval_hint_key,
      set.interval_hint());
}

std::string text_of(const Json::Value& object, const char* key) {
  return object.isObject() && object[key].isString() ? object[key].asString() : "";
}

std::optional<Nanos> interval_of(const Json::Value& set) {
  for (const Json::Value& info : set["info"]) {
    if (text_of(info, "key") != interval_hint_key) continue;
    const std::string hint = text_of(info, "value");
    int64_t microseconds = 0;
    std::from_chars(hint.data(), hint.data() + hint.size(), microseconds);
    if (microseconds > 0 && microseconds <= 24h / 1us) return microseconds * 1us;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> directory_bodies(DirectoryKind kind,
                                          const std::vector<const Export*>& sets,
                                          const Access& access) {
  std::vector<std::string> bodies;
  auto set = sets.begin();
  do {
    std::string entries;
    for (; set != sets.end() && entries.size() < max_frame_size / 2; ++set) {
      entries.append(entries.empty() ? "" : ",").append(describe(**set, access));
    }
    std::string& body = bodies.emplace_back();
    put_big<uint32_t>(body, static_cast<uint32_t>(kind));
    put_big<uint32_t>(body, set != sets.end() ? 1 : 0);
    put_text(body, R"({"directory":[)" + entries + "]}");
  } while (set != sets.end());
  return bodies;
}

DirectoryPart parse_directory(std::string_view body) {
  ByteReader input(body);
  const auto kind = take_big<uint32_t>(input);
  if (kind > static_cast<uint32_t>(DirectoryKind::changed)) {
    throw FormatError("its directory is of an unknown kind");
  }
  input.bytes(8);  // whether more follows, and a length that stock peers do not keep right
  const std::string_view text = up_to_nul(input.rest());
  Json::Value parsed;
  bool valid = false;
  try {
    const std::unique_ptr<Json::CharReader> reader(Json::CharReaderBuilder().newCharReader());
    valid = reader->parse(text.data(), text.data() + text.size(), &parsed, nullptr);
  } catch (const Json::Exception&) {  // it nests too deeply
    valid = false;
  }
  const Json::Value& root = parsed;
  if (!valid || !root.isObject() || !root["directory"].isArray()) {
    throw FormatError("its directory is not valid JSON; does a schema's name hold a quote?");
  }
  DirectoryPart part{static_cast<DirectoryKind>(kind)};
  for (const Json::Value& set : root["directory"]) {
    const std::string instance = text_of(set, "name");
    if (instance.empty() || instance.size() > 1024)
      throw FormatError("its directory has a set without a proper name");
    part.entries.push_back({instance, text_of(set, "schema"), interval_of(set)});
  }
  return part;
}

}  // namespace tessera::ldms
