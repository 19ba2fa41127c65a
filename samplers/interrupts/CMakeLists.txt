tessera_plugin(interrupts SOURCES interrupts.cpp LIBRARIES samplers_common)
