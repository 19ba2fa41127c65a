add_library(tessera_prometheus STATIC exposition.cpp http.cpp names.cpp server.cpp)
target_link_libraries(tessera_prometheus PUBLIC tessera_transport PRIVATE Boost::boost)
