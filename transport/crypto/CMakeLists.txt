add_library(tessera_crypto STATIC openssl.cpp openssl_tls.cpp)
target_include_directories(tessera_crypto PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_crypto PRIVATE OpenSSL::SSL)

add_library(crypto_module MODULE module.cpp)
target_link_libraries(crypto_module PRIVATE tessera_crypto)
set_target_properties(crypto_module PROPERTIES PREFIX "" OUTPUT_NAME tessera-crypto
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${TESSERA_COMPANION_DIR})
install(TARGETS crypto_module LIBRARY DESTINATION ${TESSERA_COMPANION_DIR} COMPONENT node)
