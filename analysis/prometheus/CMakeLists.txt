# Samples as Prometheus's series, for /metrics and the remote_write store.
add_library(tessera_series STATIC counter_history.cpp names.cpp)
target_link_libraries(tessera_series PUBLIC tessera_core)
