if(TARGET plugin_kafka)
  tessera_test(kafka SOURCES kafka_test.cpp mock_cluster.cpp
               LIBRARIES store_rig test_site PkgConfig::rdkafka)
  add_dependencies(test_kafka plugin_csv plugin_kafka)
endif()
