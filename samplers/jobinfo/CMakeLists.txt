tessera_plugin(jobinfo SOURCES jobinfo.cpp LIBRARIES samplers_common)
