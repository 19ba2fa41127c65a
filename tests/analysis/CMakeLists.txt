if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_test(analysis LIBRARIES store_rig tessera_readers test_site SOURCES
             alert_book_test.cpp alerts_test.cpp figures_test.cpp idle_gpus_test.cpp
             job_commands_test.cpp job_site.cpp jobs_test.cpp query_test.cpp rates_test.cpp times_test.cpp)
add_dependencies(test_analysis plugin_cpustat plugin_history plugin_netdev plugin_sqlite
                 tessera-copy tessera-job tessera-jobs tessera-report)
