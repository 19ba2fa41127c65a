# The build tree is laid out like the installed one, so that programs find their plugins and
# companions by the same relative path in both (core/base/installation.cpp).

foreach(kind BINDIR LIBDIR LIBEXECDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${kind} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
             OUTPUT_VARIABLE relative_${kind})
endforeach()
set(TESSERA_PROGRAM_DIR ${relative_BINDIR})
set(TESSERA_PLUGIN_DIR ${relative_LIBDIR}/tessera)
set(TESSERA_COMPANION_DIR ${relative_LIBEXECDIR}/tessera)

# Scripts and tests look in lib/tessera, also where the plugins go to lib64.
if(NOT TESSERA_PLUGIN_DIR STREQUAL "lib/tessera")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  file(CREATE_LINK ../${TESSERA_PLUGIN_DIR} ${PROJECT_BINARY_DIR}/lib/tessera SYMBOLIC RESULT ignored)
endif()

# What needs an SQL, Kafka or ncurses library, or is of use only with those, is not for a node.
# That includes every store, each of which is named after its folder.
file(GLOB TESSERA_COLLECTOR_PLUGINS CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/stores
     ${PROJECT_SOURCE_DIR}/stores/*/CMakeLists.txt)
list(TRANSFORM TESSERA_COLLECTOR_PLUGINS REPLACE "/.*" "")
list(REMOVE_ITEM TESSERA_COLLECTOR_PLUGINS common copy)
set(TESSERA_COLLECTOR_PARTS ${TESSERA_COLLECTOR_PLUGINS} tessera-import-ldmsd tessera-query
    tessera-report tessera-top tessera-backup tessera-restore tessera-copy tessera-jobs tessera-job
    tessera-notify tessera-serve tessera-api)
function(tessera_component_of name result)
  set(${result} node PARENT_SCOPE)
  if(name IN_LIST TESSERA_COLLECTOR_PARTS)
    set(${result} collector PARENT_SCOPE)
  endif()
endfunction()

# Everything that is installed, and none of the tests.
add_custom_target(product)

# tessera_plugin(NAME SOURCES ... [LIBRARIES ...]) builds NAME.so as target plugin_NAME.
function(tessera_plugin name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(plugin_${name} MODULE ${ARG_SOURCES})
  target_link_libraries(plugin_${name} PRIVATE Tessera::plugin ${ARG_LIBRARIES})
  target_link_options(plugin_${name} PRIVATE
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map)
  if(NOT TESSERA_SANITIZE)
    target_link_options(plugin_${name} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${TESSERA_PLUGIN_DIR})
  # The loader refuses a plugin that others can write, whatever the builder's umask was.
  add_custom_command(TARGET plugin_${name} POST_BUILD
                     COMMAND chmod go-w $<TARGET_FILE:plugin_${name}>)
  add_dependencies(product plugin_${name})
  tessera_component_of(${name} component)
  install(TARGETS plugin_${name} LIBRARY DESTINATION ${TESSERA_PLUGIN_DIR} COMPONENT ${component})
endfunction()

# tessera_program(NAME [COMPANION] SOURCES ... LIBRARIES ...). Users do not run a companion.
function(tessera_program name)
  cmake_parse_arguments(ARG "COMPANION" "" "SOURCES;LIBRARIES" ${ARGN})
  set(directory ${TESSERA_PROGRAM_DIR})
  if(ARG_COMPANION)
    set(directory ${TESSERA_COMPANION_DIR})
  endif()
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES})
  set_target_properties(${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  add_dependencies(product ${name})
  tessera_component_of(${name} component)
  install(TARGETS ${name} RUNTIME DESTINATION ${directory} COMPONENT ${component})
endfunction()

# tessera_optimize_for_size(SOURCE...) is for code that a node keeps in memory, and seldom runs.
function(tessera_optimize_for_size)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)
endfunction()

# tessera_add_folders([EXCEPT ...]) adds each folder here that has a CMakeLists.txt.
function(tessera_add_folders)
  cmake_parse_arguments(ARG "" "" "EXCEPT" ${ARGN})
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    if(NOT folder IN_LIST ARG_EXCEPT)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
