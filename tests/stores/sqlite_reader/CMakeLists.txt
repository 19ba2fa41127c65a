if(TESSERA_DAEMON)
  tessera_test(sqlite_reader SOURCES sqlite_reader_test.cpp LIBRARIES store_rig tessera_reading)
  add_dependencies(test_sqlite_reader plugin_sqlite)
endif()
