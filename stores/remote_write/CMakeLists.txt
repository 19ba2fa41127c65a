pkg_check_modules(libcurl IMPORTED_TARGET GLOBAL libcurl>=7.56)
# Not every distribution has pkg-config's files for these two.
find_library(SNAPPY_LIBRARY snappy)
find_path(SNAPPY_INCLUDE_DIR snappy-c.h)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
if(NOT (libcurl_FOUND AND SNAPPY_LIBRARY AND SNAPPY_INCLUDE_DIR AND PROTOZERO_INCLUDE_DIR))
  message(STATUS "The remote_write store is left out: it needs libcurl, Snappy and protozero")
  return()
endif()

tessera_plugin(remote_write
  SOURCES progress.cpp remote_write.cpp send_queue.cpp series.cpp server.cpp set_stream.cpp
          settings.cpp
  LIBRARIES PkgConfig::libcurl ${SNAPPY_LIBRARY} stores_common tessera_series)
target_include_directories(plugin_remote_write SYSTEM PRIVATE ${SNAPPY_INCLUDE_DIR}
                           ${PROTOZERO_INCLUDE_DIR})
# libcurl and its TLS library keep global state, and cannot be unloaded safely.
target_link_options(plugin_remote_write PRIVATE LINKER:-z,nodelete)
