tessera_test_library(sim_gpcd SOURCES driver.cpp)
