if(TESSERA_DAEMON)
  tessera_test(ldms_csv SOURCES files_test.cpp lines_test.cpp LIBRARIES store_rig)
  add_dependencies(test_ldms_csv plugin_csv)
endif()
