tessera_test(nvml SOURCES nvml_test.cpp LIBRARIES sim_nvml)
add_dependencies(test_nvml sim_nvml_old)
