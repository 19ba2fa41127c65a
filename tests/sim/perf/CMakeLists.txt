tessera_test_library(perf_sim SOURCES calls.cpp machine.cpp)
tessera_test_library(perf_stand_in SOURCES stand_in.cpp)
