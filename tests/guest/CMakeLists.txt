# The programs that run inside the guests. A cross build includes this file from the top directory
# (cross.cmake). A native build only defines them, so that they can be linted.
set(here ${CMAKE_CURRENT_LIST_DIR})
set(support ${PROJECT_SOURCE_DIR}/tests/support)

add_library(guest_tamper SHARED EXCLUDE_FROM_ALL ${here}/tamper.cpp)
target_link_libraries(guest_tamper PRIVATE ${CMAKE_DL_LIBS})

set(sources driver.cpp totals_cases.cpp)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND sources power_cases.cpp)
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "powerpc64le")
  list(APPEND sources arm_cases.cpp)
endif()
list(TRANSFORM sources PREPEND ${here}/)
add_executable(guest_driver EXCLUDE_FROM_ALL ${sources})
target_link_libraries(guest_driver PRIVATE guest_tamper tessera_core)
if(CMAKE_CROSSCOMPILING)
  target_sources(guest_driver PRIVATE ${support}/call_counter.cpp ${support}/sampler_rig.cpp
                 ${support}/scratch.cpp)
  set_source_files_properties(${support}/scratch.cpp PROPERTIES
                              COMPILE_DEFINITIONS "SOURCE_DIR=\"\";BUILD_DIR=\"\"")
  # The rest is unoptimised for speed of building. What these do depends on their instructions.
  set_source_files_properties(${PROJECT_SOURCE_DIR}/samplers/armpmu/direct_probe.cpp
                              ${PROJECT_SOURCE_DIR}/samplers/powerpmu/prober.cpp
                              TARGET_DIRECTORY plugin_armpmu plugin_powerpmu
                              PROPERTIES COMPILE_OPTIONS -O2)
else()
  target_link_libraries(guest_driver PRIVATE test_support)
endif()
set_target_properties(guest_tamper guest_driver PROPERTIES
                      CXX_VISIBILITY_PRESET default ENABLE_EXPORTS ON SKIP_BUILD_RPATH ON)
