if(TESSERA_DAEMON)
  tessera_program(tessera-host COMPANION SOURCES main.cpp LIBRARIES tessera_daemon)
endif()
