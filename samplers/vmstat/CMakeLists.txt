tessera_plugin(vmstat SOURCES vmstat.cpp LIBRARIES samplers_common)
