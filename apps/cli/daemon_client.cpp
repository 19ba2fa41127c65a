#include "apps/cli/daemon_client.hpp"

#include "core/base/channel.hpp"
#include "core/base/files.hpp"
#include "core/base/pack.hpp"
#include "core/base/units.hpp"
#include "core/codec/decoder.hpp"
#include "core/supervisor/sockets.hpp"

namespace tessera::cli {

Flag config_flag() {
  return {"config", "DIR", "the daemon's configuration", default_config_dir};
}

control::Answer ask_daemon(const Arguments& arguments, const control::Question& question) {
  constexpr Nanos timeout = 30s;
  const std::string state_dir = find_state_dir(absolute_path(arguments.text("config")));
  Channel daemon(connect_to_control(state_dir), control::max_answer_size);
  const std::string bytes = pack(question);
  if (bytes.size() > control::max_question_size) throw UsageError("the arguments are too long");
  daemon.send(bytes);
  const auto message = daemon.await(timeout);
  if (!message && daemon.closed()) fail("the daemon in {} stopped before it answered", state_dir);
  if (!message) fail("the daemon in {} did not answer in {}", state_dir, format_duration(timeout));

  auto answer = unpack<control::Answer>(message->bytes);
  if (answer.status == 2) throw UsageError(answer.text);
  if (answer.status != 0) throw std::runtime_error(answer.text);
  return answer;
}

void for_each_sample(const control::Answer& answer,
                     const std::function<void(const Sample&)>& visit) {
  codec::Decoder decoder(codec::journal_limits);
  ByteReader input(answer.samples);
  while (const codec::Entry entry = decoder.next(input)) {
    if (entry.sample != nullptr) visit(*entry.sample);
  }
}

}  // namespace tessera::cli
