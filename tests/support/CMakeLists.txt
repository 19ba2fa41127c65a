tessera_test_library(call_counter SOURCES call_counter.cpp)
if(TESSERA_SANITIZE MATCHES "address|thread")
  target_compile_definitions(call_counter PRIVATE SANITIZED)
endif()

tessera_test_library(year_ahead SOURCES year_ahead.c)

add_library(test_support STATIC main.cpp program.cpp sampler_rig.cpp scratch.cpp)
target_link_libraries(test_support PUBLIC call_counter tessera_core Catch2::Catch2 PkgConfig::jsoncpp
                      ${CMAKE_DL_LIBS})
set_source_files_properties(scratch.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

# Catch2's header is half the cost of compiling a test. A precompiled header serves only targets
# with like flags, so an empty program holds it.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(test_headers EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(test_headers PRIVATE test_support)
target_precompile_headers(test_headers PRIVATE catch.hpp <chrono> <filesystem> <functional> <variant>)
