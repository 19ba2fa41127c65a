tessera_plugin(csv SOURCES checkpoint.cpp csv.cpp data_file.cpp LIBRARIES stores_common)
