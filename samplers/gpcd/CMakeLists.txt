tessera_plugin(gpcd SOURCES aries.cpp device.cpp gemini.cpp gpcd.cpp site_files.cpp
               LIBRARIES samplers_common)
