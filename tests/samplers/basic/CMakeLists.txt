tessera_test(basic_samplers SOURCES basic_test.cpp real_trees_test.cpp)
