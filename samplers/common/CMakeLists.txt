add_library(samplers_common STATIC directory_watch.cpp hardware_column.cpp kernel_file.cpp
            keyed_set.cpp source_file.cpp trusted_open.cpp)
target_include_directories(samplers_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(samplers_common PUBLIC Tessera::plugin)

tessera_add_folders()
