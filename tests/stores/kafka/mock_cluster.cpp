#include "tests/stores/kafka/mock_cluster.hpp"

#include <map>

#include "core/base/error.hpp"

namespace tessera::test {
namespace {

using kafka::Owned;

constexpr const char* topic_name = "tessera";
constexpr int16_t produce_request = 0;

rd_kafka_t* new_client(rd_kafka_type_t type, const std::map<std::string, std::string>& settings) {
  char cause[512] = "";
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  rd_kafka_conf_set_log_cb(conf, nullptr);
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), cause, sizeof cause) !=
        RD_KAFKA_CONF_OK) {
      fail("{}", cause);
    }
  }
  rd_kafka_t* client = rd_kafka_new(type, conf, cause, sizeof cause);
  if (client == nullptr) fail("{}", cause);
  return client;
}

std::string format_of(const rd_kafka_message_t* message) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  if (rd_kafka_message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_header_get_last(headers, "tessera_format", &value, &size) !=
          RD_KAFKA_RESP_ERR_NO_ERROR) {
    return "";
  }
  return {static_cast<const char*>(value), size};
}

}  // namespace

MockCluster::MockCluster(int brokers)
    : partitions_(brokers),
      owner_(new_client(RD_KAFKA_PRODUCER, {})),
      cluster_(rd_kafka_mock_cluster_new(owner_.get(), brokers)) {
  if (!cluster_) fail("cannot start a mock cluster");
  rd_kafka_mock_topic_create(get(), topic_name, partitions_, 1);
  for (int partition = 0; partition < partitions_; ++partition) {
    rd_kafka_mock_partition_set_leader(get(), topic_name, partition, partition + 1);
  }
}

void MockCluster::answer_with(std::vector<rd_kafka_resp_err_t> errors) const {
  rd_kafka_mock_push_request_errors_array(get(), produce_request, errors.size(), errors.data());
}

std::vector<KafkaMessage> MockCluster::messages() const {
  const Owned<rd_kafka_t, rd_kafka_destroy> consumer(
      new_client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", brokers()},
                                     {"enable.partition.eof", "true"},
                                     {"fetch.wait.max.ms", "10"},
                                     {"fetch.error.backoff.ms", "10"},
                                     {"auto.offset.reset", "error"}}));
  const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic(
      rd_kafka_topic_new(consumer.get(), topic_name, nullptr));
  std::vector<KafkaMessage> all;
  for (int partition = 0; partition < partitions_; ++partition) {
    // From offset 0, so that it is an error if the mock has let old messages go.
    rd_kafka_consume_start(topic.get(), partition, 0);
    rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
    while (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
          rd_kafka_consume(topic.get(), partition, 30'000));
      error = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
      if (error != RD_KAFKA_RESP_ERR_NO_ERROR) break;
      all.push_back({partition,
                     {static_cast<const char*>(message->key), message->key_len},
                     {static_cast<const char*>(message->payload), message->len},
                     format_of(message.get())});
    }
    rd_kafka_consume_stop(topic.get(), partition);
    if (error != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      fail("cannot read partition {}: {}", partition, rd_kafka_err2str(error));
    }
  }
  return all;
}

}  // namespace tessera::test
