add_library(powerpmu_checks STATIC checks.cpp)
target_link_libraries(powerpmu_checks PUBLIC samplers_common)

tessera_plugin(powerpmu SOURCES platform.cpp powerpmu.cpp prober.cpp
               LIBRARIES powerpmu_checks samplers_perf)
