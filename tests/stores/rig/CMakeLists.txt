if(TESSERA_DAEMON)
  add_library(store_rig STATIC killer.cpp store_rig.cpp)
  target_link_libraries(store_rig PUBLIC test_support sqlite_catalogue)
endif()
