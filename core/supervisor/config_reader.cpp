#include "core/supervisor/config_reader.hpp"

#include "core/base/installation.hpp"
#include "core/base/pack.hpp"

namespace tessera::supervisor {
namespace {

constexpr const char* program_name = "tessera-config";
/// Less than `tessera ctl` waits. Each plugin that hangs as it is loaded takes 5 s of it.
constexpr Nanos time_for_reload = 25s;

std::string question(std::optional<LoadedConfig> running) {
  return pack(ConfigQuestion{std::string(version()), std::move(running)});
}

std::optional<LoadedConfig> await_config(Companion& program, Nanos timeout) {
  const std::optional<std::string> bytes = program.await_answer(timeout);
  // Ctrl-C reaches the program too, perhaps before it has begun to ignore that.
  if (!bytes && !program.ending().empty() && !is_asked_to_stop())
    fail("{} {} before it answered", program_name, program.ending());
  if (!bytes) return std::nullopt;
  auto answer = unpack<ConfigAnswer>(*bytes);
  if (const auto* refusal = std::get_if<Refusal>(&answer))
    throw Exit(refusal->status, refusal->cause);
  return std::get<LoadedConfig>(std::move(answer));
}

}  // namespace

LoadedConfig read_first_config(const std::vector<std::string>& arguments) {
  Companion program(program_name, arguments, question(std::nullopt));
  std::optional<LoadedConfig> first = await_config(program, Nanos::max());
  if (!first) throw Exit(0, "");
  return std::move(*first);
}

ConfigReader::ConfigReader(const LoadedConfig& running)
    : program_(program_name, {}, question(running)), deadline_(steady_now() + time_for_reload) {}

std::optional<LoadedConfig> ConfigReader::take_config() {
  std::optional<LoadedConfig> read = await_config(program_, 0ns);
  if (!read && steady_now() >= deadline_)
    fail("the new one could not be read in {} seconds", time_for_reload / 1s);
  return read;
}

}  // namespace tessera::supervisor
