# Cross-compiles with Debian's g++-TRIPLE against a tree of unpacked Debian packages:
#
#   cmake --toolchain cmake/toolchains/debian-cross.cmake -DCROSS_TRIPLE=aarch64-linux-gnu \
#         -DCMAKE_SYSROOT=DIRECTORY ...
#
# The triple for POWER is powerpc64le-linux-gnu. scripts/guests makes such trees.

if(NOT CROSS_TRIPLE OR NOT CMAKE_SYSROOT)
  message(FATAL_ERROR "Set CROSS_TRIPLE and CMAKE_SYSROOT")
endif()
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CROSS_TRIPLE)

set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${CROSS_TRIPLE})
set(CMAKE_C_COMPILER ${CROSS_TRIPLE}-gcc)
set(CMAKE_CXX_COMPILER ${CROSS_TRIPLE}-g++)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${CMAKE_SYSROOT}/usr/lib/${CROSS_TRIPLE}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
