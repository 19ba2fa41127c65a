tessera_program(tessera
  SOURCES expectation.cpp main.cpp plugins.cpp sample.cpp
  LIBRARIES tessera_output)
