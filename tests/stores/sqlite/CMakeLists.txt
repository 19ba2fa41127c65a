if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_test_library(fake_machine SOURCES fake_machine.cpp)

tessera_test(sqlite_store LIBRARIES fake_machine store_rig
             SOURCES disk_test.cpp files_test.cpp overflow_test.cpp retention_test.cpp)
add_dependencies(test_sqlite_store plugin_sqlite tessera tessera-query)

tessera_test(sqlite_backup SOURCES backup_test.cpp LIBRARIES sqlite_catalogue test_site)
add_dependencies(test_sqlite_backup plugin_sqlite tessera-backup tessera-restore)

tessera_test(sqlite_reader SOURCES reader_test.cpp LIBRARIES store_rig tessera_readers)
add_dependencies(test_sqlite_reader plugin_sqlite)
