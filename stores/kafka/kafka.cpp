// The kafka store. It keeps no cursor: the daemon moves its own once commit() has seen delivery.
#include <deque>

#include <tessera/json.hpp>
#include <tessera/store.hpp>

#include "stores/kafka/topic_writer.hpp"

namespace tessera::kafka {
namespace {

Settings settings_of(const Context& context) {
  std::string brokers;
  for (const std::string& broker : context.list("brokers")) {
    if (broker.empty()) throw BadOption("option 'brokers' has an empty item");
    brokers += (brokers.empty() ? "" : ",") + broker;
  }
  if (brokers.empty()) throw BadOption("option 'brokers' names no broker");
  Settings settings(brokers);
  if (context.has("settings_file")) settings.read(context.text("settings_file"));
  return settings;
}

std::string topic_of(const Context& context) {
  constexpr const char* letters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
  std::string topic = context.text("topic");
  if (topic.empty() || topic == "." || topic == ".." || topic.size() > 249 ||
      topic.find_first_not_of(letters) != std::string::npos) {
    throw BadOption("option 'topic': '" + topic +
                    "' is no name for a topic: it takes 1 to 249 letters, digits, '.', '_' or '-'");
  }
  return topic;
}

class KafkaStore {
 public:
  static PluginInfo info() {
    return {
        .name = "kafka",
        .summary = "A Kafka topic, with a JSON message for each sample",
        .options = {{.name = "brokers",
                     .type = OptionType::list,
                     .help = "HOST:PORT of some of the cluster's brokers",
                     .required = true},
                    {.name = "topic", .help = "the topic to write to", .fallback = "tessera"},
                    {.name = "settings_file",
                     .type = OptionType::path,
                     .help = "librdkafka's settings, such as TLS and SASL, as NAME=VALUE lines"},
                    // A stopping daemon waits out the current try and one more, within 6.5 s.
                    {.name = "timeout",
                     .type = OptionType::duration,
                     .help = "how long the brokers may be silent before the store starts over",
                     .fallback = "3s",
                     .minimum = 1'000'000'000,
                     .maximum = 300'000'000'000}}};
  }

  static void check(Context context) {
    settings_of(context);
    topic_of(context);
  }

  explicit KafkaStore(Context context)
      : writer_(context, settings_of(context), topic_of(context),
                std::chrono::ceil<std::chrono::milliseconds>(context.duration("timeout"))) {}

  const std::string& cursor() const { return no_cursor_; }

  JsonLayout& prepare(const Schema& schema) { return layouts_.emplace_back(schema); }

  void write(const JsonLayout& layout, const tessera_sample& sample) {
    message_.clear();
    layout.append(message_, sample);
    writer_.send(sample.producer, message_);
  }

  void commit(std::string_view /*cursor*/) { writer_.flush(); }

  StoreHealth health() const { return {.problem = writer_.recent_drops()}; }

 private:
  const std::string no_cursor_;
  TopicWriter writer_;
  std::deque<JsonLayout> layouts_;
  std::string message_;
};

}  // namespace
}  // namespace tessera::kafka

TESSERA_STORE(tessera::kafka::KafkaStore)
