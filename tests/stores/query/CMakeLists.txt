if(TESSERA_DAEMON)
  tessera_test(query SOURCES query_test.cpp times_test.cpp LIBRARIES store_rig tessera_reading)
  add_dependencies(test_query plugin_cpustat plugin_sqlite tessera tessera-query)
endif()
