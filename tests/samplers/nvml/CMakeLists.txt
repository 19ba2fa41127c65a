tessera_test(nvml SOURCES device_rules_test.cpp jobs_test.cpp nvml_test.cpp readings_test.cpp
             LIBRARIES sim_nvml)
add_dependencies(test_nvml plugin_jobs plugin_nvml sim_nvml_old tessera)
