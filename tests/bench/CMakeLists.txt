if(NOT TESSERA_DAEMON)
  return()
endif()

add_executable(floor floor.c)
add_executable(bench main.cpp node.cpp scale.cpp usage.cpp)
target_link_libraries(bench PRIVATE test_site)
add_dependencies(bench floor product)
foreach(program floor bench)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
# The floor is measured, and the simulated nodes must keep their pace.
set_source_files_properties(floor.c scale.cpp PROPERTIES COMPILE_OPTIONS -O2)
