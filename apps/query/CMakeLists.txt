if(NOT TESSERA_DAEMON)
  return()
endif()

# Reading and filtering stored samples, apart from how they are shown.
add_library(tessera_reading STATIC
  column_decoder.cpp job_filter.cpp sample_builder.cpp sqlite_reader.cpp
  store_reader.cpp times.cpp)
target_link_libraries(tessera_reading PUBLIC tessera_core PRIVATE sqlite_catalogue)

tessera_program(tessera-query COMPANION
  SOURCES main.cpp table_printer.cpp
  LIBRARIES tessera_reading tessera_output)
