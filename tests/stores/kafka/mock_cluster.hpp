// librdkafka's mock cluster, which speaks Kafka's protocol on loopback, and a consumer of it.
#pragma once

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <string>
#include <vector>

#include "stores/kafka/settings.hpp"

namespace tessera::test {

struct KafkaMessage {
  int partition;
  std::string key;
  std::string value;
  std::string format;  ///< The header tessera_format.
};

/// Has the topic "tessera", in which broker N, from 1, leads partition N - 1.
class MockCluster {
 public:
  explicit MockCluster(int brokers = 1);

  rd_kafka_mock_cluster_t* get() const { return cluster_.get(); }
  std::string brokers() const { return rd_kafka_mock_cluster_bootstraps(get()); }

  /// The next requests to produce get these answers.
  void answer_with(std::vector<rd_kafka_resp_err_t> errors) const;

  /// All that the topic holds, partition by partition. Every broker must be up.
  std::vector<KafkaMessage> messages() const;

 private:
  int partitions_;
  kafka::Owned<rd_kafka_t, rd_kafka_destroy> owner_;
  kafka::Owned<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster_;
};

}  // namespace tessera::test
