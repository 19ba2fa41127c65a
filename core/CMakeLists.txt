# The installed headers: all that a plugin sees.
add_library(tessera_plugin INTERFACE)
add_library(Tessera::plugin ALIAS tessera_plugin)
set_target_properties(tessera_plugin PROPERTIES EXPORT_NAME plugin)
target_include_directories(tessera_plugin INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

add_library(tessera_core STATIC
  base/files.cpp base/layout.cpp base/log.cpp base/process.cpp base/text.cpp base/units.cpp
  config/host_list.cpp
  model/layout.cpp model/sample.cpp
  plugin/host_side.cpp plugin/library.cpp plugin/sampler_instance.cpp plugin/settings.cpp
  plugin/store_instance.cpp)
target_include_directories(tessera_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_core PUBLIC Tessera::plugin fmt::fmt Threads::Threads
                      PRIVATE Boost::boost PkgConfig::jsoncpp ${CMAKE_DL_LIBS})
set_source_files_properties(base/layout.cpp PROPERTIES COMPILE_DEFINITIONS
  "TESSERA_VERSION=\"${PROJECT_VERSION}\";TESSERA_PLUGIN_DIR=\"${TESSERA_PLUGIN_DIR}\";TESSERA_COMPANION_DIR=\"${TESSERA_COMPANION_DIR}\"")
