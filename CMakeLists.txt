cmake_minimum_required(VERSION 3.20)
project(Tessera VERSION 0.1.0 DESCRIPTION "A monitor for HPC clusters" LANGUAGES C CXX)

option(TESSERA_TESTS "Build the tests and benchmarks" OFF)
option(TESSERA_WERROR "Treat compiler warnings as errors" OFF)
option(TESSERA_DAEMON "Build the daemon and the stores, besides the samplers and tessera" ON)
set(TESSERA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Targets.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost 1.66 REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
pkg_check_modules(jsoncpp REQUIRED IMPORTED_TARGET jsoncpp)

add_subdirectory(core)
add_subdirectory(samplers)
if(TESSERA_DAEMON)
  find_package(SQLite3 REQUIRED)
  add_subdirectory(stores)
endif()
add_subdirectory(apps)

install(DIRECTORY man/ DESTINATION ${CMAKE_INSTALL_MANDIR})
include(cmake/Package.cmake)

if(TESSERA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
