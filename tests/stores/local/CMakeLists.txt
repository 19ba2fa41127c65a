if(TESSERA_DAEMON)
  tessera_test(local_stores SOURCES csv_test.cpp faults_test.cpp sqlite_test.cpp LIBRARIES store_rig)
  add_dependencies(test_local_stores plugin_csv plugin_sqlite)
endif()
