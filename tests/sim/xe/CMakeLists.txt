tessera_test_library(sim_xe SOURCES calls.cpp machine.cpp)
