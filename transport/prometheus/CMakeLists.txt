add_library(tessera_prometheus STATIC
  exposition.cpp metrics_handler.cpp saved_table.cpp timestamps.cpp)
target_link_libraries(tessera_prometheus PUBLIC tessera_http tessera_series)
