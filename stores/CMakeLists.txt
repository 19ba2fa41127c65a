tessera_add_folders()

add_library(tessera_readers STATIC readers.cpp)
target_link_libraries(tessera_readers PUBLIC tessera_analysis PRIVATE history_reader sqlite_reader)
if(TARGET clickhouse_reader)
  target_link_libraries(tessera_readers PRIVATE clickhouse_reader)
  target_compile_definitions(tessera_readers PRIVATE TESSERA_WITH_CLICKHOUSE)
endif()
