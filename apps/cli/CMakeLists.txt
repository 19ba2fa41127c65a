add_library(tessera_arguments STATIC arguments.cpp)
target_link_libraries(tessera_arguments PUBLIC tessera_core PRIVATE Boost::program_options)

add_library(tessera_output STATIC table.cpp sample_printer.cpp)
target_link_libraries(tessera_output PUBLIC tessera_arguments)

if(TESSERA_DAEMON)
  add_library(tessera_client STATIC daemon_client.cpp)
  target_link_libraries(tessera_client PUBLIC tessera_arguments tessera_daemon)
endif()
