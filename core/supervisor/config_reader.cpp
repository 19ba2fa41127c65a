#include "core/supervisor/config_reader.hpp"

#include "core/base/installation.hpp"
#include "core/base/pack.hpp"
#include "core/supervisor/config_messages.hpp"

namespace tessera::supervisor {
namespace {

constexpr const char* program_name = "tessera-config";
/// Each plugin that hangs as it is loaded takes 5 s of this.
constexpr Nanos time_for_reload = 1min;

std::string question(std::optional<ConfigInDirectory> running) {
  return pack(ConfigQuestion{std::string(version()), std::move(running)});
}

std::optional<ConfigInDirectory> await_config(Companion& program, Nanos timeout) {
  const std::optional<std::string> bytes = program.await_answer(timeout);
  if (!bytes && program.has_ended()) fail("{} ended without an answer", program_name);
  if (!bytes) return std::nullopt;
  auto answer = unpack<ConfigAnswer>(*bytes);
  if (const auto* refusal = std::get_if<Refusal>(&answer))
    throw Exit(refusal->status, refusal->cause);
  return std::get<ConfigInDirectory>(std::move(answer));
}

}  // namespace

Config read_first_config(const std::vector<std::string>& arguments, std::string& directory) {
  Companion program(program_name, arguments, question(std::nullopt));
  std::optional<ConfigInDirectory> first = await_config(program, Nanos::max());
  if (!first) throw Exit(0, "");
  directory = first->directory;
  return std::move(first->config);
}

ConfigReader::ConfigReader(const std::string& directory, const Config& running)
    : program_(program_name, {}, question(ConfigInDirectory{directory, running})),
      deadline_(steady_now() + time_for_reload) {}

std::optional<Config> ConfigReader::take_config() {
  if (auto read = await_config(program_, 0ns)) return std::move(read->config);
  if (steady_now() >= deadline_) fail("the new one could not be read within a minute");
  return std::nullopt;
}

}  // namespace tessera::supervisor
