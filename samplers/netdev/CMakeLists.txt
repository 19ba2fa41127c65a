tessera_plugin(netdev SOURCES interface_links.cpp netdev.cpp LIBRARIES samplers_common)
