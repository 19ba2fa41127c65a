if(TESSERA_DAEMON)
  tessera_test(core LIBRARIES tessera_daemon tessera_output SOURCES
               codec_test.cpp config_test.cpp host_test.cpp journal_test.cpp latest_test.cpp
               ledger_test.cpp log_test.cpp table_test.cpp values_test.cpp)
endif()
