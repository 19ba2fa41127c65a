tessera_plugin(netdev SOURCES netdev.cpp LIBRARIES samplers_common)
