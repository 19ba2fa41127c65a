pkg_check_modules(rdkafka IMPORTED_TARGET GLOBAL rdkafka>=1.6)
if(NOT rdkafka_FOUND)
  message(STATUS "The kafka store is left out: it needs librdkafka 1.6 or later")
  return()
endif()

tessera_plugin(kafka
  SOURCES kafka.cpp settings.cpp topic_writer.cpp
  LIBRARIES PkgConfig::rdkafka fmt::fmt stores_common)
# The TLS and SASL libraries behind librdkafka keep state for the life of the process.
target_link_options(plugin_kafka PRIVATE LINKER:-z,nodelete)
