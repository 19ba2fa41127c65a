tessera_plugin(file SOURCES file.cpp LIBRARIES samplers_common)
