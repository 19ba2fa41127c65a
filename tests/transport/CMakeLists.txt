if(TESSERA_DAEMON)
  tessera_add_folders()
endif()
