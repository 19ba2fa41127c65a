# What is computed from samples, whether they come from a store or from a daemon.
add_library(tessera_derive STATIC
  clock_steps.cpp downsampler.cpp indicators.cpp rate_stream.cpp rates.cpp)
target_link_libraries(tessera_derive PUBLIC tessera_core)
