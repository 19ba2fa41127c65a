if(TESSERA_DAEMON)
  # The kernel maps 64 KiB around each page that is used, so what a node runs must lie together. It
  # comes first, since the linker keeps the first copy of a template's code.
  tessera_program(tessera-worker COMPANION
                  SOURCES answers.cpp crypto_loader.cpp main.cpp reload.cpp worker.cpp
                  LIBRARIES tessera_control_server tessera_native tessera_transport tessera_keys
                            tessera_daemon tessera_core
                            tessera_alerts tessera_ldms tessera_prometheus)
  tessera_optimize_for_size(main.cpp reload.cpp)
  add_dependencies(tessera-worker crypto_module)
endif()
