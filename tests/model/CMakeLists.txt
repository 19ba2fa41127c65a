if(NOT TESSERA_DAEMON)
  return()
endif()

add_library(modelled_node STATIC modelled_node.cpp)
target_link_libraries(modelled_node PUBLIC tessera_core)
# Benchmarks make billions of values with it.
target_compile_options(modelled_node PRIVATE -O2)

add_executable(model_site model_site.cpp)
target_link_libraries(model_site PRIVATE history_sink modelled_node)
set_target_properties(model_site PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
