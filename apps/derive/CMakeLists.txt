# What is computed from samples, whether they come from a store or from a daemon.
add_library(tessera_derive STATIC downsampler.cpp indicators.cpp rates.cpp)
target_link_libraries(tessera_derive PUBLIC tessera_core)
