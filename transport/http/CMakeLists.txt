find_package(ZLIB REQUIRED)

add_library(tessera_http STATIC gzip.cpp message.cpp server.cpp)
target_link_libraries(tessera_http PUBLIC tessera_transport Boost::boost PRIVATE ZLIB::ZLIB)
