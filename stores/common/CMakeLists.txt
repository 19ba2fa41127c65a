add_library(stores_common STATIC
  columns.cpp directories.cpp disk_forecast.cpp file_system.cpp retention_clock.cpp
  settings_file.cpp)
target_include_directories(stores_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(stores_common PUBLIC Tessera::plugin)
