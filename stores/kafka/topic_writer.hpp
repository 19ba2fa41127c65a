// Delivering messages to one topic, and knowing what became of each.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/context.hpp>

#include "stores/kafka/settings.hpp"

namespace tessera::kafka {

/// Each call throws once the brokers have made no progress for `timeout`. Destroying it abandons
/// what is not delivered.
class TopicWriter {
 public:
  /// Returns once the leader of every partition has answered. Otherwise each try during the outage
  /// of one broker would repeat a commit's messages on all the others.
  TopicWriter(Context context, Settings settings, std::string topic,
              std::chrono::milliseconds timeout);
  TopicWriter(const TopicWriter&) = delete;
  TopicWriter& operator=(const TopicWriter&) = delete;

  /// Throws Rejected for a message that is too large.
  void send(std::string_view key, std::string_view value);
  /// Returns once all that was sent is delivered.
  void flush();
  /// Tells of messages that were found too large after send() had taken them. Empty if there was
  /// none in the last hour.
  std::string recent_drops() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Message {
    std::string key;
    std::string value;
  };

  void start_client();
  int count_partitions();
  void reach_leaders(int partitions);

  void enqueue(std::string_view key, std::string_view value);
  void await_reports();
  /// With nothing else under way. Returns false if the broker finds it too large.
  bool deliver_alone(std::string_view key, std::string_view value);

  void on_report(const rd_kafka_message_t& message);
  void on_error(int error, std::string_view reason);
  [[noreturn]] void fail(std::string_view cause);

  Context context_;
  Settings settings_;
  std::string topic_name_;
  std::chrono::milliseconds timeout_;

  size_t unreported_ = 0;
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::vector<Message> bounced_;  ///< From batches that a broker found too large.
  std::string trouble_;           ///< The last that librdkafka met, such as a refused connection.
  std::vector<std::string> warnings_about_settings_;

  // A broker's limit shows only when it refuses a batch. So a message whose size is in doubt
  // travels alone, and a refusal is known to be its own while write() can still report it.
  size_t largest_taken_ = 0;
  size_t smallest_refused_ = SIZE_MAX;
  uint64_t dropped_ = 0;
  Clock::time_point last_drop_;

  // These come last: their callbacks use the rest.
  Owned<rd_kafka_t, rd_kafka_destroy> client_;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
};

}  // namespace tessera::kafka
