if(NOT TESSERA_DAEMON)
  return()
endif()

tessera_test_library(trial_sampler SOURCES site/trial_sampler.cpp)
tessera_test_library(slow_store SOURCES site/slow_store.cpp)
tessera_test_library(wall_step SOURCES site/wall_step.cpp)
tessera_test_library(held_syncs SOURCES site/held_syncs.c)
# A store that needs a library which the loader does not find by itself.
tessera_test_library(needed SOURCES site/needed.c)
tessera_test_library(needy_store SOURCES site/slow_store.cpp LIBRARIES -Wl,--no-as-needed needed)
set_target_properties(needy_store PROPERTIES SKIP_BUILD_RPATH ON)

add_library(test_site STATIC site/daemon.cpp site/ldmsd.cpp site/munged.cpp site/network.cpp site/stored.cpp)
target_link_libraries(test_site PUBLIC test_support tessera_native PRIVATE SQLite::SQLite3)
add_dependencies(test_site tesserad tessera tessera-query tessera-top trial_sampler slow_store needy_store
                 held_syncs wall_step)

tessera_test(e2e LIBRARIES test_site SOURCES
             alerts_test.cpp chaos_test.cpp commands_test.cpp config_reader_test.cpp control_test.cpp
             delivery_test.cpp environment_test.cpp events_test.cpp jobs_test.cpp keys_test.cpp
             nodes_test.cpp notices_test.cpp outage_test.cpp reload_test.cpp security_test.cpp
             supervision_test.cpp)
add_dependencies(test_e2e tessera-jobs tessera-job tessera-copy tessera-backup tessera-restore
                 tessera-import-ldmsd)
