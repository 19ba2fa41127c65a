tessera_plugin(meminfo SOURCES meminfo.cpp LIBRARIES samplers_common)
