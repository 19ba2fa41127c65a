# Stand-ins for libnvidia-ml.so.1. The old one lacks the functions that replaced others.
tessera_test_library(sim_nvml SOURCES nvml.c)
tessera_test_library(sim_nvml_old SOURCES nvml.c)
target_compile_definitions(sim_nvml_old PRIVATE OLD_DRIVER)
