# Version 2.13 or 3. Asking for either would rule out the other.
find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 2.13)
  message(FATAL_ERROR "The tests need Catch2 2.13 or later, and this is ${Catch2_VERSION}.")
endif()
include(Catch)

# Tests are many and small: they are compiled for speed of building, not of running.
add_compile_options(-O0)

# tessera_test(NAME SOURCES ... [LIBRARIES ...] [ENVIRONMENT VAR=VALUE] [TIMEOUT SECONDS]) builds
# tests/bin/test_NAME and gives each of its cases to CTest, with the label NAME.
function(tessera_test name)
  cmake_parse_arguments(ARG "" "ENVIRONMENT;TIMEOUT" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT ARG_TIMEOUT)
    set(ARG_TIMEOUT 400)
  endif()
  add_executable(test_${name} ${ARG_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${ARG_LIBRARIES} test_support)
  target_precompile_headers(test_${name} REUSE_FROM test_headers)
  set_target_properties(test_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  # Catch2 lets a case pass that asserts nothing, or whose name it does not find.
  set(failures "ERROR: .*Sanitizer" "WARNING: ThreadSanitizer" "runtime error:"
               "assertions: - none -" "No tests ran")
  list(JOIN failures "|" failures)
  set(properties LABELS ${name} TIMEOUT ${ARG_TIMEOUT} SKIP_REGULAR_EXPRESSION "SKIPPED:"
                 FAIL_REGULAR_EXPRESSION "${failures}")
  if(ARG_ENVIRONMENT)
    list(APPEND properties ENVIRONMENT ${ARG_ENVIRONMENT})
  endif()
  catch_discover_tests(test_${name} TEST_PREFIX "${name}: " PROPERTIES ${properties})
endfunction()

# tessera_test_library(NAME SOURCES ... [LIBRARIES ...]) builds tests/lib/libNAME.so, with all its
# symbols visible: a simulator to preload or link, a stand-in library, or a plugin for tests.
function(tessera_test_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(${name} SHARED ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE Tessera::plugin ${CMAKE_DL_LIBS} ${ARG_LIBRARIES})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default CXX_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
  add_custom_command(TARGET ${name} POST_BUILD COMMAND chmod go-w $<TARGET_FILE:${name}>)
endfunction()

# tessera_skipped_tests(NAME REASON) stands for tests that this build leaves out, so that they are
# listed among the skipped.
function(tessera_skipped_tests name reason)
  add_test(NAME "${name}" COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: ${reason}")
  set_tests_properties("${name}" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

if(NOT TESSERA_DAEMON)
  tessera_skipped_tests(daemon "TESSERA_DAEMON is off")
endif()
foreach(plugin clickhouse kafka remote_write xe)
  if(NOT TARGET plugin_${plugin})
    tessera_skipped_tests(${plugin} "the ${plugin} plugin was not built")
  endif()
endforeach()

add_subdirectory(support)
tessera_add_folders(EXCEPT support)
