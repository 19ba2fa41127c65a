if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_program(tessera-backup COMPANION SOURCES backup.cpp LIBRARIES history_backup tessera_arguments)
tessera_program(tessera-restore COMPANION SOURCES restore.cpp LIBRARIES sqlite_backup tessera_arguments)
