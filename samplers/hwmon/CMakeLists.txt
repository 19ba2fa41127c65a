tessera_plugin(hwmon SOURCES hwmon.cpp LIBRARIES samplers_common)
