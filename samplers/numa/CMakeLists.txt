tessera_plugin(numa SOURCES numa.cpp LIBRARIES samplers_common)
