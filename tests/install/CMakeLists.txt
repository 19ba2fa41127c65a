tessera_test(install SOURCES install_test.cpp)
set_source_files_properties(install_test.cpp packages_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "CMAKE_PROGRAM=\"${CMAKE_COMMAND}\";CPACK_PROGRAM=\"${CMAKE_CPACK_COMMAND}\";C_COMPILER=\"${CMAKE_C_COMPILER}\";CXX_COMPILER=\"${CMAKE_CXX_COMPILER}\";PLUGIN_DIR=\"${TESSERA_PLUGIN_DIR}\"")

if(TESSERA_SANITIZE)
  tessera_skipped_tests(packages "nothing is packaged under a sanitizer")
elseif(TESSERA_DAEMON)
  tessera_test(packages SOURCES manual_test.cpp packages_test.cpp LIBRARIES test_site TIMEOUT 4000)
  add_dependencies(test_packages product sim_nvml)
endif()

# Only so that the project's warnings and lint reach the examples.
add_library(example_objects OBJECT ${PROJECT_SOURCE_DIR}/examples/diskfree/diskfree.cpp
            ${PROJECT_SOURCE_DIR}/examples/openfiles/openfiles.c)
target_link_libraries(example_objects PRIVATE Tessera::plugin)
