add_library(tessera_native STATIC
  forwarder.cpp framed_connection.cpp hole_search.cpp partner.cpp peer.cpp peer_policy.cpp
  protocol.cpp receiver.cpp)
target_link_libraries(tessera_native PUBLIC tessera_transport)
