tessera_plugin(rapl SOURCES rapl.cpp LIBRARIES samplers_common)
