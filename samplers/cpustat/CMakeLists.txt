tessera_plugin(cpustat SOURCES cpustat.cpp LIBRARIES samplers_common)
