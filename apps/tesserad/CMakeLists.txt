if(TESSERA_DAEMON)
  tessera_program(tesserad SOURCES main.cpp LIBRARIES tessera_daemon)
  add_dependencies(tesserad tessera-config tessera-host tessera-notify tessera-worker)
endif()
