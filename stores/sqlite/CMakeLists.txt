# What the store shares with the programs that read its databases.
add_library(sqlite_catalogue STATIC catalogue.cpp database.cpp)
target_include_directories(sqlite_catalogue PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sqlite_catalogue PUBLIC stores_common SQLite::SQLite3)

tessera_plugin(sqlite
  SOURCES pruner.cpp sqlite.cpp tables.cpp
  LIBRARIES sqlite_catalogue)
