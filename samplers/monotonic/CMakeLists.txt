tessera_plugin(monotonic
               SOURCES command_tally.cpp microstackshots.cpp monotonic.cpp pmu_interrupts.cpp
               LIBRARIES samplers_perf)
