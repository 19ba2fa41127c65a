tessera_test_library(clock_shift SOURCES clock_shift.cpp)
tessera_test_library(read_hook SOURCES read_hook.cpp)
tessera_test(node_samplers LIBRARIES clock_shift read_hook
             SOURCES access_test.cpp formats_test.cpp faults_test.cpp file_test.cpp
                     hardware_test.cpp impossible_test.cpp infiniband_test.cpp interrupts_test.cpp
                     real_trees_test.cpp scale_test.cpp sensors_test.cpp)
