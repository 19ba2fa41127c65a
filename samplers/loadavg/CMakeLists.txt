tessera_plugin(loadavg SOURCES loadavg.cpp LIBRARIES samplers_common)
