tessera_test(prometheus LIBRARIES store_rig tessera_prometheus test_site SOURCES
             prometheus_test.cpp prometheus_time_test.cpp)
add_dependencies(test_prometheus product)
