add_library(samplers_perf STATIC cpu_totals.cpp event.cpp node_totals.cpp pmu.cpp ring.cpp)
target_link_libraries(samplers_perf PUBLIC samplers_common)
