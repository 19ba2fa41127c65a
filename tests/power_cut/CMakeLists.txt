if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_test_library(report_syncs SOURCES report_syncs.c)
tessera_test(power_cut SOURCES disk.cpp power_cut_test.cpp LIBRARIES test_site TIMEOUT 1200)
add_dependencies(test_power_cut plugin_csv plugin_history product plugin_sqlite report_syncs)
