tessera_plugin(armpmu SOURCES armpmu.cpp core_pmu.cpp direct_probe.cpp LIBRARIES samplers_perf)
