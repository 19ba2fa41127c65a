if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_test(history
  SOURCES answers_test.cpp damage_test.cpp fixture.cpp samples_test.cpp upkeep_test.cpp
  LIBRARIES fake_machine history_sink modelled_node store_rig tessera_readers test_site)
add_dependencies(test_history plugin_history plugin_sqlite tessera-backup)
