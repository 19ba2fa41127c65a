# Apart from the rest, so that the supervisor and `tessera` link no network code.
add_library(tessera_ldms_settings STATIC counter_pattern.cpp settings.cpp stock_layouts.cpp)
target_link_libraries(tessera_ldms_settings PUBLIC tessera_daemon)

add_library(tessera_ldms STATIC
  auth.cpp bridge.cpp directory.cpp event_sink.cpp exports.cpp image_reader.cpp image_writer.cpp
  payloads.cpp pipeline_sink.cpp protocol.cpp publications.cpp
  pulled_set.cpp reshaper.cpp server.cpp session.cpp shape.cpp
  source.cpp)
target_link_libraries(tessera_ldms PUBLIC tessera_ldms_settings tessera_munge tessera_transport
                      PRIVATE PkgConfig::jsoncpp)

if(HAVE_MUNGE_H)
  set_source_files_properties(settings.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_MUNGE)
endif()

add_library(tessera_ldms_import STATIC
  import/aggregator.cpp import/perf_events.cpp import/replacement.cpp import/samplers.cpp
  import/script.cpp import/translate.cpp import/values.cpp)
target_link_libraries(tessera_ldms_import PUBLIC tessera_ldms_settings PkgConfig::jsoncpp)
