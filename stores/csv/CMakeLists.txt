tessera_plugin(csv
               SOURCES checkpoint.cpp csv.cpp data_file.cpp folder_health.cpp ldms_columns.cpp
                       ldms_folder.cpp settings.cpp
               LIBRARIES stores_common)
