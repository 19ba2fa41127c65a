tessera_plugin(nvml SOURCES nvml.cpp LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(plugin_nvml PRIVATE ${PROJECT_SOURCE_DIR})
