tessera_plugin(edac SOURCES edac.cpp LIBRARIES samplers_common)
