# What the release at commit bdbbff7 left behind must keep working. Neither include/, which holds its
# plugin header, nor fixtures/, which make-fixtures wrote with its programs, may follow today's code.
if(NOT TESSERA_DAEMON)
  return()
endif()

foreach(kind sampler store)
  tessera_test_library(released_${kind} SOURCES ${kind}.c)
  target_include_directories(released_${kind} BEFORE PRIVATE include)
endforeach()

tessera_test(released SOURCES released_test.cpp LIBRARIES test_site TIMEOUT 4000)
set_source_files_properties(released_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            "CMAKE_PROGRAM=\"${CMAKE_COMMAND}\"")
add_dependencies(test_released plugin_csv plugin_sqlite released_sampler released_store)
