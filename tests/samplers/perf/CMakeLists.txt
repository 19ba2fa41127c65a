tessera_test(perf_layer SOURCES layer_test.cpp LIBRARIES samplers_perf perf_sim)
tessera_test(perf_samplers SOURCES microstackshots_test.cpp monotonic_test.cpp perfevent_test.cpp
             LIBRARIES perf_sim)
tessera_test(perf_kernel SOURCES kernel_test.cpp LIBRARIES samplers_perf)
