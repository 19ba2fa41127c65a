# Adds the guests' programs to a cross build, which has no tests/ since it has no Catch2.
# scripts/guests names this file in CMAKE_PROJECT_Tessera_INCLUDE.
cmake_language(DEFER CALL include tests/guest/CMakeLists.txt)
