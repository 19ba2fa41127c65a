# A sanitizer would add nothing to these.
if(TESSERA_SANITIZE)
  return()
endif()

foreach(name packages skips)
  add_test(NAME scripts_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(scripts_${name} PROPERTIES LABELS scripts TIMEOUT 400
                       SKIP_REGULAR_EXPRESSION "SKIPPED:" ENVIRONMENT CTEST=${CMAKE_CTEST_COMMAND})
endforeach()
