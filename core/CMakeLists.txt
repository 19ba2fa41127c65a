# The installed headers: all that a plugin sees.
add_library(tessera_plugin INTERFACE)
add_library(Tessera::plugin ALIAS tessera_plugin)
set_target_properties(tessera_plugin PROPERTIES EXPORT_NAME plugin)
target_include_directories(tessera_plugin INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_library(tessera_core STATIC
  base/files.cpp base/installation.cpp base/log.cpp base/process.cpp base/resource_limits.cpp
  base/text.cpp base/units.cpp base/url.cpp
  config/config_keys.cpp config/config_value.cpp config/host_list.cpp config/host_names.cpp
  config/json_source.cpp
  journal/seq_ranges.cpp
  model/layout.cpp model/sample.cpp
  plugin/host_side.cpp plugin/library.cpp plugin/sampler_instance.cpp plugin/settings.cpp
  plugin/store_instance.cpp)
target_include_directories(tessera_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_core PUBLIC Tessera::plugin fmt::fmt Threads::Threads
                      PRIVATE Boost::boost PkgConfig::jsoncpp ${CMAKE_DL_LIBS})
set_source_files_properties(base/installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "TESSERA_VERSION=\"${PROJECT_VERSION}\";TESSERA_PROGRAM_DIR=\"${TESSERA_PROGRAM_DIR}\";TESSERA_PLUGIN_DIR=\"${TESSERA_PLUGIN_DIR}\";TESSERA_COMPANION_DIR=\"${TESSERA_COMPANION_DIR}\"")
list(JOIN TESSERA_COLLECTOR_PLUGINS "," collector_plugins)
set_source_files_properties(plugin/library.cpp PROPERTIES COMPILE_DEFINITIONS
  "TESSERA_COLLECTOR_PLUGINS=\"${collector_plugins}\"")

if(NOT TESSERA_DAEMON)
  return()
endif()

find_package(ZLIB 1.2.9 REQUIRED)

# The rest of the core, which a program that only runs plugins can do without.
add_library(tessera_daemon STATIC
  base/channel.cpp base/companion.cpp
  codec/decoder.cpp codec/encoder.cpp
  config/alerts_config.cpp config/config.cpp config/endpoint.cpp config/plugin_files.cpp config/keys.cpp
  host/board.cpp host/host.cpp host/ring.cpp host/task.cpp
  journal/cursor.cpp journal/eviction.cpp journal/journal.cpp journal/ledger.cpp
  journal/ledger_file.cpp journal/ledger_holes.cpp journal/reader.cpp journal/recovery.cpp
  journal/segment.cpp journal/segment_directory.cpp journal/syncer.cpp
  pipeline/admission.cpp pipeline/daemon_events.cpp pipeline/event_log.cpp
  pipeline/fair_share.cpp pipeline/health.cpp pipeline/health_nodes.cpp
  pipeline/health_samplers.cpp pipeline/health_set.cpp pipeline/health_sinks.cpp
  pipeline/known_nodes.cpp pipeline/latest.cpp pipeline/name_clash.cpp pipeline/node.cpp
  pipeline/node_clock.cpp
  pipeline/pipeline.cpp pipeline/store_runner.cpp pipeline/stores.cpp
  plugin/description.cpp
  supervisor/config_reader.cpp supervisor/control_socket.cpp supervisor/host_pool.cpp
  supervisor/notify_ready.cpp
  supervisor/process_setup.cpp supervisor/privileges.cpp supervisor/sockets.cpp
  supervisor/state_dir.cpp supervisor/supervisor.cpp supervisor/watchdog.cpp
  supervisor/worker_checks.cpp supervisor/worker_process.cpp)
target_link_libraries(tessera_daemon PUBLIC tessera_core PRIVATE Boost::boost PkgConfig::jsoncpp ZLIB::ZLIB)

file(GLOB supervisor_sources CONFIGURE_DEPENDS supervisor/*.cpp)
tessera_optimize_for_size(${supervisor_sources}
  base/channel.cpp base/companion.cpp base/installation.cpp base/process.cpp base/resource_limits.cpp
  journal/recovery.cpp
  pipeline/daemon_events.cpp pipeline/health.cpp pipeline/health_samplers.cpp
  pipeline/health_sinks.cpp pipeline/stores.cpp
  plugin/description.cpp plugin/library.cpp plugin/settings.cpp)
