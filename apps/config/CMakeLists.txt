if(TESSERA_DAEMON)
  tessera_program(tessera-config COMPANION SOURCES main.cpp
                  LIBRARIES tessera_analysis tessera_arguments tessera_ldms_settings)
endif()
