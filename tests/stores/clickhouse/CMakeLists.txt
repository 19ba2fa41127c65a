if(TARGET plugin_clickhouse)
  tessera_test(clickhouse SOURCES reader_test.cpp shards.cpp store_test.cpp upkeep_test.cpp
               LIBRARIES store_rig tessera_readers test_site)
  add_dependencies(test_clickhouse plugin_clickhouse plugin_sqlite wall_step)
endif()
