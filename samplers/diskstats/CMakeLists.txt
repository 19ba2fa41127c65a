tessera_plugin(diskstats SOURCES disk_links.cpp diskstats.cpp LIBRARIES samplers_common)
