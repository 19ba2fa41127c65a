add_library(tessera_keys STATIC key_derivation.cpp)
target_link_libraries(tessera_keys PUBLIC tessera_daemon tessera_crypto)

# What every protocol uses: the event loop and sockets.
add_library(tessera_transport STATIC
  acceptor.cpp buffered_socket.cpp event_loop.cpp tcp.cpp tls_socket.cpp)
target_link_libraries(tessera_transport PUBLIC tessera_keys PRIVATE Boost::boost)
if(Boost_VERSION_STRING VERSION_LESS 1.69)
  find_package(Boost REQUIRED COMPONENTS system)
  target_link_libraries(tessera_transport PRIVATE Boost::system)
endif()
# Asio has fences, which GCC says that TSan does not see.
if(TESSERA_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(event_loop.cpp tcp.cpp PROPERTIES COMPILE_OPTIONS -Wno-tsan)
endif()

# Only the header: the library is loaded when it is first needed.
include(CheckIncludeFileCXX)
check_include_file_cxx(munge.h HAVE_MUNGE_H)

tessera_add_folders()
