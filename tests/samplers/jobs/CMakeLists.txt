tessera_test(jobs SOURCES layouts_test.cpp real_cgroups_test.cpp)
