cmake_minimum_required(VERSION 3.20)
project(diskfree LANGUAGES CXX)

find_package(Tessera 0.1 REQUIRED)

add_library(diskfree MODULE diskfree.cpp)
target_link_libraries(diskfree PRIVATE Tessera::plugin)
set_target_properties(diskfree PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
install(TARGETS diskfree LIBRARY DESTINATION "${Tessera_PLUGIN_DIR}")
