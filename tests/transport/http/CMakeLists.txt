tessera_test(http LIBRARIES tessera_http test_site SOURCES server_test.cpp)
