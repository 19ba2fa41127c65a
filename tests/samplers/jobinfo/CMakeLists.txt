tessera_test(jobinfo SOURCES jobinfo_test.cpp)
