add_library(stores_common STATIC
  columns.cpp credentials.cpp directories.cpp disk_forecast.cpp file_system.cpp kept_forecasts.cpp
  retention_clock.cpp settings_file.cpp)
target_include_directories(stores_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(stores_common PUBLIC Tessera::plugin)

# What the readers share. Plugins do not link it.
add_library(stores_reading STATIC column_decoder.cpp sample_builder.cpp)
target_link_libraries(stores_reading PUBLIC stores_common tessera_analysis PkgConfig::jsoncpp)

# For the plugins that keep a job index.
add_library(stores_job_feed STATIC sample_maker.cpp)
target_link_libraries(stores_job_feed PUBLIC tessera_analysis)
