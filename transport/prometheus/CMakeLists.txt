find_package(ZLIB REQUIRED)

add_library(tessera_prometheus STATIC
  counter_history.cpp exposition.cpp gzip.cpp http.cpp names.cpp saved_table.cpp server.cpp
  timestamps.cpp)
target_link_libraries(tessera_prometheus PUBLIC tessera_transport PRIVATE Boost::boost ZLIB::ZLIB)
