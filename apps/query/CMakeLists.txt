if(NOT TESSERA_DAEMON)
  return()
endif()

# Reading and filtering stored samples, apart from how they are shown.
add_library(tessera_reading STATIC
  column_decoder.cpp job_filter.cpp present.cpp sample_builder.cpp sqlite_lines.cpp sqlite_reader.cpp
  store_reader.cpp times.cpp)
target_link_libraries(tessera_reading PUBLIC tessera_core PRIVATE sqlite_catalogue PkgConfig::jsoncpp)
if(TARGET clickhouse_catalogue)
  target_sources(tessera_reading PRIVATE clickhouse_lines.cpp clickhouse_pager.cpp clickhouse_reader.cpp)
  target_link_libraries(tessera_reading PRIVATE clickhouse_catalogue)
  set_source_files_properties(store_reader.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_WITH_CLICKHOUSE)
endif()

# The flags that tessera query and tessera report share.
add_library(tessera_selecting STATIC arguments.cpp)
target_link_libraries(tessera_selecting PUBLIC tessera_arguments tessera_reading)

tessera_program(tessera-query COMPANION
  SOURCES main.cpp table_printer.cpp
  LIBRARIES tessera_derive tessera_output tessera_selecting)
