tessera_plugin(infiniband SOURCES infiniband.cpp LIBRARIES samplers_common)
