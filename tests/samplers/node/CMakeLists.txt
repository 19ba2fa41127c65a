tessera_test_library(clock_shift SOURCES clock_shift.cpp)
tessera_test(node_samplers LIBRARIES clock_shift
             SOURCES formats_test.cpp faults_test.cpp file_test.cpp real_trees_test.cpp
                     scale_test.cpp)
