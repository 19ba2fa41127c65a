if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_test(views LIBRARIES store_rig test_site SOURCES report_test.cpp top_test.cpp)
add_dependencies(test_views product sim_gpcd sim_nvml sim_xe)
