if(TESSERA_DAEMON)
  tessera_program(tessera-copy COMPANION
    SOURCES main.cpp
    LIBRARIES tessera_copying tessera_ldms_settings tessera_selecting)
endif()
