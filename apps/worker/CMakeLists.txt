if(TESSERA_DAEMON)
  tessera_program(tessera-worker COMPANION
                  SOURCES answers.cpp crypto_loader.cpp main.cpp reload.cpp worker.cpp
                  LIBRARIES tessera_alerts tessera_control_server tessera_native tessera_ldms tessera_prometheus)
  add_dependencies(tessera-worker crypto_module)
endif()
