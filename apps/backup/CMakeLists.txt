if(NOT TESSERA_DAEMON)
  return()
endif()

add_library(tessera_checked_copy STATIC checked_copy.cpp)
target_link_libraries(tessera_checked_copy PUBLIC tessera_arguments PRIVATE sqlite_catalogue)

tessera_program(tessera-backup COMPANION SOURCES backup.cpp LIBRARIES tessera_checked_copy)
tessera_program(tessera-restore COMPANION SOURCES restore.cpp LIBRARIES tessera_checked_copy)
