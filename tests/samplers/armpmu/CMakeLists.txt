# <tessera/counter.h> must serve a C program too.
add_library(counter_from_c STATIC count_faults.c)
target_link_libraries(counter_from_c PRIVATE Tessera::plugin)
target_compile_options(counter_from_c PRIVATE -Wpedantic)

tessera_test(armpmu SOURCES armpmu_test.cpp LIBRARIES counter_from_c perf_sim)
add_dependencies(test_armpmu plugin_armpmu tessera)
