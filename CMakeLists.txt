cmake_minimum_required(VERSION 3.20)
project(Tessera VERSION 0.1.0 DESCRIPTION "A monitor for HPC clusters" LANGUAGES C CXX)

option(TESSERA_TESTS "Build the tests and benchmarks" OFF)
option(TESSERA_WERROR "Treat compiler warnings as errors" OFF)
option(TESSERA_DAEMON "Build the daemon and the stores, besides the samplers and tessera" ON)
set(TESSERA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Targets.cmake)

# The least versions are those of RHEL 8, with EPEL and gcc-toolset-11.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost 1.66 REQUIRED COMPONENTS program_options)
find_package(fmt 6.2 REQUIRED)
pkg_check_modules(jsoncpp REQUIRED IMPORTED_TARGET jsoncpp>=1.8.4)

add_subdirectory(core)
add_subdirectory(samplers)
if(TESSERA_DAEMON)
  find_package(SQLite3 3.26 REQUIRED)
  find_package(OpenSSL 1.1.1 REQUIRED)
  add_subdirectory(analysis)
  add_subdirectory(analysis/prometheus)
  add_subdirectory(stores)
  add_subdirectory(transport)
endif()
add_subdirectory(apps)

include(cmake/Development.cmake)
include(cmake/Install.cmake)
include(cmake/Packages.cmake)

if(TESSERA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
