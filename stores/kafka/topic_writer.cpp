#include "stores/kafka/topic_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace tessera::kafka {
namespace {

/// The header that every message carries, with the version of its format.
constexpr const char* format_header = "tessera_format";
constexpr const char* format_version = "1";

constexpr int poll_ms = 100;

/// Why the topic cannot be written to, or nothing.
std::string obstacle_in(const rd_kafka_metadata_t& metadata) {
  if (metadata.topic_cnt != 1) return "the brokers do not know the topic";
  const rd_kafka_metadata_topic_t& topic = metadata.topics[0];
  if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR) return rd_kafka_err2str(topic.err);
  if (topic.partition_cnt == 0) return "the topic has no partitions";
  for (int i = 0; i < topic.partition_cnt; ++i) {
    if (topic.partitions[i].leader < 0) {
      return fmt::format("partition {} has no leader", topic.partitions[i].id);
    }
  }
  return "";
}

/// Older versions repeat their nonce in SCRAM's last message, which Kafka 4 takes for a wrong
/// password.
std::string scram_advice(const Settings& settings) {
  constexpr int first_sound_version = 0x020601'00;
  if (rd_kafka_version() >= first_sound_version ||
      !settings.value_of("sasl.mechanisms").starts_with("SCRAM")) {
    return "";
  }
  return fmt::format("; SCRAM with Kafka 4 needs librdkafka 2.6.1 or later, and this is {}",
                     rd_kafka_version_str());
}

}  // namespace

TopicWriter::TopicWriter(Context context, Settings settings, std::string topic,
                         std::chrono::milliseconds timeout)
    : context_(context),
      settings_(std::move(settings)),
      topic_name_(std::move(topic)),
      timeout_(timeout) {
  start_client();
  reach_leaders(count_partitions());
  // Only now, or they would be repeated at each try during an outage.
  rd_kafka_poll(client_.get(), 0);
  for (const std::string& warning : warnings_about_settings_) context_.warn(warning);
}

void TopicWriter::start_client() {
  Conf conf = settings_.copy();
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_dr_msg_cb(
      conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) noexcept {
        static_cast<TopicWriter*>(self)->on_report(*message);
      });
  rd_kafka_conf_set_error_cb(conf.get(),
                             [](rd_kafka_t*, int error, const char* reason, void* self) noexcept {
                               static_cast<TopicWriter*>(self)->on_error(error, reason);
                             });
  rd_kafka_conf_set_log_cb(
      conf.get(), [](const rd_kafka_t* client, int, const char* kind, const char* line) noexcept {
        if (client == nullptr || std::string_view(kind) != "CONFWARN") return;
        auto& self = *static_cast<TopicWriter*>(rd_kafka_opaque(client));
        self.warnings_about_settings_.push_back(self.settings_.without_secrets(line));
      });

  char cause[1024] = "";
  client_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, conf.get(), cause, sizeof cause));
  if (!client_) {
    throw BadOption("librdkafka refuses its settings: " + settings_.without_secrets(cause));
  }
  std::ignore = conf.release();  // the client owns it now
  rd_kafka_set_log_queue(client_.get(), nullptr);
  topic_.reset(rd_kafka_topic_new(client_.get(), topic_name_.c_str(), nullptr));
  if (!topic_) fail(rd_kafka_err2str(rd_kafka_last_error()));
}

int TopicWriter::count_partitions() {
  const Clock::time_point deadline = Clock::now() + timeout_;
  std::string obstacle = "no broker answers";
  // A topic that the brokers create on request is not there at the first asking.
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) fail(obstacle);
    const rd_kafka_metadata_t* answer = nullptr;
    if (rd_kafka_metadata(client_.get(), 0, topic_.get(), &answer,
                          static_cast<int>(left.count())) == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
      obstacle = obstacle_in(*metadata);
      if (obstacle.empty()) return metadata->topics[0].partition_cnt;
    }
    if (Clock::now() < deadline) rd_kafka_poll(client_.get(), poll_ms);
  }
}

void TopicWriter::reach_leaders(int partitions) {
  const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
      rd_kafka_topic_partition_list_new(partitions));
  for (int partition = 0; partition < partitions; ++partition) {
    rd_kafka_topic_partition_list_add(list.get(), topic_name_.c_str(), partition)->offset =
        RD_KAFKA_OFFSET_END;
  }
  const rd_kafka_resp_err_t error =
      rd_kafka_offsets_for_times(client_.get(), list.get(), static_cast<int>(timeout_.count()));
  // Codes below this are the client's own. A broker that refuses the question has answered it.
  if (error < RD_KAFKA_RESP_ERR__END) fail("the leader of a partition does not answer");
}

void TopicWriter::send(std::string_view key, std::string_view value) {
  const size_t size = key.size() + value.size();
  if (size <= largest_taken_ && size < smallest_refused_) {
    enqueue(key, value);
    rd_kafka_poll(client_.get(), 0);
    if (!bounced_.empty()) flush();
    return;
  }
  flush();
  if (!deliver_alone(key, value)) {
    throw Rejected(fmt::format(
        "a message from {} is too large for topic {}; raise the topic's max.message.bytes", key,
        topic_name_));
  }
}

void TopicWriter::flush() {
  await_reports();
  if (bounced_.empty()) return;
  context_.warn(fmt::format(
      "a batch was too large for topic {}, and is sent again message by message, which is slow; "
      "set batch.size below the topic's max.message.bytes",
      topic_name_));
  for (const Message& message : std::exchange(bounced_, {})) {
    if (deliver_alone(message.key, message.value)) continue;
    context_.warn(fmt::format("dropped a sample from {} as too large for topic {} ({} so far)",
                              message.key, topic_name_, ++dropped_));
    last_drop_ = Clock::now();
  }
}

std::string TopicWriter::recent_drops() const {
  if (dropped_ == 0 || Clock::now() - last_drop_ > std::chrono::hours(1)) return "";
  return fmt::format("samples dropped as too large for topic {}: {}; raise its max.message.bytes",
                     topic_name_, dropped_);
}

bool TopicWriter::deliver_alone(std::string_view key, std::string_view value) {
  enqueue(key, value);
  await_reports();
  const size_t size = key.size() + value.size();
  if (std::exchange(bounced_, {}).empty()) {
    largest_taken_ = std::max(largest_taken_, size);
    return true;
  }
  smallest_refused_ = std::min(smallest_refused_, size);
  return false;
}

void TopicWriter::enqueue(std::string_view key, std::string_view value) {
  const auto produce = [&] {
    return rd_kafka_producev(client_.get(), RD_KAFKA_V_RKT(topic_.get()),
                             RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                             RD_KAFKA_V_KEY(key.data(), key.size()),
                             RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()),
                             RD_KAFKA_V_HEADER(format_header, format_version, -1), RD_KAFKA_V_END);
  };
  rd_kafka_resp_err_t error = produce();
  if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
    await_reports();
    error = produce();
  }
  if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL || error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
    const char* limit =
        error == RD_KAFKA_RESP_ERR__QUEUE_FULL ? "queue.buffering.max.kbytes" : "message.max.bytes";
    throw Rejected(fmt::format("a message from {} is larger than the setting {}={} allows", key,
                               limit, settings_.value_of(limit)));
  }
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail(rd_kafka_err2str(error));
  ++unreported_;
}

void TopicWriter::await_reports() {
  Clock::time_point last_progress = Clock::now();
  while (unreported_ > 0 && failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const size_t before = unreported_;
    rd_kafka_flush(client_.get(), poll_ms);
    if (unreported_ < before) {
      last_progress = Clock::now();
    } else if (Clock::now() - last_progress >= timeout_) {
      fail(fmt::format("no delivery was confirmed for {} ms", timeout_.count()));
    }
  }
  if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) fail(rd_kafka_err2str(failure_));
  trouble_.clear();
}

void TopicWriter::on_report(const rd_kafka_message_t& message) {
  --unreported_;
  if (message.err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
      message.err == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
    bounced_.push_back({{static_cast<const char*>(message.key), message.key_len},
                        {static_cast<const char*>(message.payload), message.len}});
  } else if (failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) {
    failure_ = message.err;
  }
}

void TopicWriter::on_error(int error, std::string_view reason) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && !trouble_.empty()) return;
  // Without "(after 3ms in state CONNECT)" one fault reads the same each time, and is logged once.
  trouble_ = reason.substr(0, reason.rfind(" (after "));
  if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION) trouble_ += scram_advice(settings_);
}

void TopicWriter::fail(std::string_view cause) {
  rd_kafka_poll(client_.get(), 0);
  throw std::runtime_error(fmt::format("cannot write to topic {} at {}: {}{}{}", topic_name_,
                                       settings_.value_of("bootstrap.servers"), cause,
                                       trouble_.empty() ? "" : ": ",
                                       settings_.without_secrets(trouble_)));
}

}  // namespace tessera::kafka
