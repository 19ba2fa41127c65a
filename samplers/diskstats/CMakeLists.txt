tessera_plugin(diskstats SOURCES diskstats.cpp LIBRARIES samplers_common)
