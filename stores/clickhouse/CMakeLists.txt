pkg_check_modules(libcurl IMPORTED_TARGET GLOBAL libcurl>=7.56)
if(NOT libcurl_FOUND)
  message(STATUS "Without libcurl, there is no clickhouse store")
  return()
endif()

# What the store shares with the programs that read its databases.
add_library(clickhouse_catalogue STATIC access.cpp catalogue.cpp overflow.cpp server.cpp)
target_link_libraries(clickhouse_catalogue PUBLIC stores_common fmt::fmt PRIVATE PkgConfig::libcurl)

tessera_plugin(clickhouse
  SOURCES arrivals.cpp batch.cpp clickhouse.cpp cluster.cpp partitions.cpp retention.cpp
          site_tables.cpp tables.cpp upkeep.cpp
  LIBRARIES clickhouse_catalogue)
# libcurl and its TLS library keep global state, and cannot be unloaded safely.
target_link_options(plugin_clickhouse PRIVATE LINKER:-z,nodelete)
