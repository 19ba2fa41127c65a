# No store of its own: it moves samples between the others.
add_library(tessera_copying STATIC copy.cpp store_source.cpp)
target_link_libraries(tessera_copying PUBLIC tessera_readers PRIVATE csv_reader history_sink)
if(TARGET clickhouse_catalogue)
  target_sources(tessera_copying PRIVATE clickhouse_sink.cpp)
  target_link_libraries(tessera_copying PRIVATE clickhouse_catalogue)
  target_compile_definitions(tessera_copying PRIVATE TESSERA_WITH_CLICKHOUSE)
endif()
