add_library(tessera_prometheus STATIC
  counter_history.cpp exposition.cpp metrics_handler.cpp names.cpp saved_table.cpp timestamps.cpp)
target_link_libraries(tessera_prometheus PUBLIC tessera_http)
