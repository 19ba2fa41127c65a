if(NOT TESSERA_DAEMON)
  return()
endif()

find_package(ZLIB REQUIRED)
tessera_test(copy SOURCES command_test.cpp csv_source_test.cpp ../clickhouse/shards.cpp
             LIBRARIES csv_reader store_rig tessera_copying test_site ZLIB::ZLIB)
add_dependencies(test_copy tessera-copy plugin_cpustat plugin_csv plugin_meminfo plugin_netdev
                 plugin_sqlite plugin_vmstat)
if(TARGET plugin_clickhouse)
  add_dependencies(test_copy plugin_clickhouse)
endif()
