if(TESSERA_DAEMON)
  tessera_program(tessera-worker COMPANION SOURCES main.cpp worker.cpp 
                  LIBRARIES tessera_ldms tessera_prometheus)
endif()
