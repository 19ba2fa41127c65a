if(TESSERA_DAEMON)
  tessera_program(tessera-import-ldmsd COMPANION SOURCES main.cpp
                  LIBRARIES tessera_arguments tessera_ldms_import)
endif()
