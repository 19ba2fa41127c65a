if(NOT TESSERA_DAEMON)
  return()
endif()

# The page's style and script are files of their own here, and strings in the program.
foreach(kind css js)
  file(READ page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.${kind})
endforeach()
configure_file(assets.hpp.in report_assets.hpp @ONLY)

tessera_program(tessera-report COMPANION
  SOURCES main.cpp page.cpp panel.cpp
  LIBRARIES tessera_selecting)
target_include_directories(tessera-report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
