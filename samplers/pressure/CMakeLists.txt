tessera_plugin(pressure SOURCES pressure.cpp LIBRARIES samplers_common)
