tessera_test(gpcd SOURCES counters_test.cpp setup_test.cpp LIBRARIES sim_gpcd)
add_dependencies(test_gpcd plugin_gpcd tessera)
